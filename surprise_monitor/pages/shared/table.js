// A table that sorts, shows a page of rows at a time, and prints whole.
class Table {
  // A column is {name, title, text(row), value(row), number, help}. It sorts by `value`, or else by `text`.
  // `link(row)` gives the address that a row leads to, and `onSort(sort)` takes a name, with "-" for descending.
  constructor(element, columns, { pageRows = 10, link, onSort }) {
    Object.assign(this, { columns, pageRows, link, rows: [], page: 0 });
    const table = add(element, "table", "", { className: "cards" }), head = add(add(table, "thead"), "tr");
    this.headings = columns.map(({ name, title, number, help }) => {
      const heading = add(head, "th", "", { scope: "col", className: number ? "number" : "", title: help ?? "" });
      // Of numbers that measure something, the largest are wanted first.
      const [first, second] = number && name !== columns[0].name ? [`-${name}`, name] : [name, `-${name}`];
      add(heading, "button", title, { onclick: () => onSort(this.sort === first ? second : first) }).dataset.sort = name;
      return heading;
    });
    this.body = add(table, "tbody");
    this.pager = add(element, "div", "", { className: "controls pager" });
    add(this.pager, "button", "Previous rows", { onclick: () => this.turnTo(this.page - 1) });
    add(this.pager, "button", "Next rows", { onclick: () => this.turnTo(this.page + 1) });
    this.place = add(this.pager, "span", "", { className: "quiet", role: "status" });
    addEventListener("beforeprint", () => this.fill(this.rows));
    addEventListener("afterprint", () => this.turnTo(this.page));
  }

  show(rows, sort, chosen) {
    const sign = sort.startsWith("-") ? -1 : 1;
    const column = this.columns.find(({ name }) => name === sort.replace(/^-/, "")) ?? this.columns[0];
    const value = column.value ?? column.text, words = new Intl.Collator("en", { numeric: true });
    const order = (a, b) => {
      if (a === null || b === null) return (a === null) - (b === null); // what is unknown comes last
      return sign * (typeof a === "string" ? words.compare(a, b) : a - b);
    };
    const sorted = [...rows].sort((a, b) => order(value(a), value(b)));
    const sameRows = sorted.length === this.rows.length && sorted.every((row, n) => row === this.rows[n]);
    let page = sameRows ? this.page : 0;
    if (chosen !== this.chosen && sorted.includes(chosen)) page = Math.floor(sorted.indexOf(chosen) / this.pageRows);
    Object.assign(this, { rows: sorted, sort, chosen });
    this.headings.forEach((heading, n) => {
      heading.ariaSort = this.columns[n] !== column ? null : sign > 0 ? "ascending" : "descending";
    });
    this.turnTo(page);
  }

  turnTo(page) {
    const pages = Math.ceil(this.rows.length / this.pageRows);
    this.page = Math.max(Math.min(page, pages - 1), 0);
    const first = this.page * this.pageRows, shown = this.rows.slice(first, first + this.pageRows);
    this.fill(shown);
    this.pager.hidden = pages < 2;
    this.place.textContent = `${first + 1} to ${first + shown.length} of ${this.rows.length}`;
  }

  fill(rows) {
    const focused = this.shown?.[[...this.body.children].findIndex((line) => line.contains(document.activeElement))];
    this.shown = rows;
    this.body.replaceChildren();
    for (const row of rows) {
      const line = add(this.body, "tr", "", { ariaCurrent: row === this.chosen ? "true" : null });
      for (const { title, text, number } of this.columns)
        add(line, "td", text(row), { className: number ? "number" : "" }).dataset.title = title;
      if (!this.link) continue;
      // A real link needs no key handler, so every key keeps its usual meaning.
      const cell = line.firstChild, link = add(cell, "a", "", { href: this.link(row) });
      link.append(cell.firstChild);
      line.className = "linked";
      line.onclick = ({ target }) => target === link || String(getSelection()) || link.click();
      if (row === focused) link.focus({ preventScroll: true });
    }
  }
}
