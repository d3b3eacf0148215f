// One robot's chart, incidents and health.
const INCIDENTS_SHOWN = 8, MOST_PLACES = 5;
const HEALTH_TABLES = [
  ["Joint", ["strength", "friction", "offset"]],
  ["Sensor", ["bias", "offset"]],
  ["Whole robot", ["strength", "friction", "delay", "load"]],
];

// These leave alone what has not changed, which keeps the focus, a selection, and a press that is under way.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function keepChildren(parent, items, keyOf, make, update) {
  const keys = new Set(items.map(keyOf)), known = new Map();
  for (const child of [...parent.children]) {
    if (keys.has(child.dataset.key)) known.set(child.dataset.key, child);
    else child.remove();
  }
  items.forEach((item, place) => {
    const child = known.get(keyOf(item)) ?? make(item);
    child.dataset.key = keyOf(item);
    if (parent.children[place] !== child) parent.insertBefore(child, parent.children[place] ?? null);
    update(child, item, place);
  });
}

function showChart({ seconds, times, scores, spans }) {
  const { traces, layout } = scoreChart(times, scores, spans, [-seconds, 0], "Seconds ago");
  const marks = [0, 1, 2, 3, 4, 5, 6].map((sixth) => (sixth * seconds) / 6);
  Object.assign(layout.xaxis, { tickvals: marks.map((mark) => -mark), ticktext: marks.map((mark) => String(mark || "now")) });
  drawChart(byId("score"), traces, { ...layout, margin: { l: 34, r: 16, t: 6, b: 40 } });
}

function incidentRow(robot, { serial }) {
  const row = document.createElement("tr");
  for (const { textContent: title, className } of byId("incidents").tHead.rows[0].cells)
    add(row, "td", "", { className }).dataset.title = title;
  add(row.lastChild, "a", "Open", { href: urlOf("incident", { robot, serial }), target: "_blank" });
  add(row.lastChild, "a", "Save", { href: urlOf("report", { robot, serial, save: "" }), target: "_blank" });
  return row;
}

function showIncidents({ name, heard, incidents: count }, incidents) {
  const table = byId("incidents"), more = byId("all-incidents");
  const kept = count > incidents.length && incidents.length ? ` The latest ${incidents.length} are listed.` : "";
  setText(byId("incident-count"), `${count ? counted(count, "incident") : "None"} since the dashboard started.${kept}`);
  table.hidden = !incidents.length;
  more.hidden = incidents.length <= INCIDENTS_SHOWN;
  setText(more, table.classList.contains("all") ? `Show the latest ${INCIDENTS_SHOWN}` : `Show all ${incidents.length}`);
  const update = (row, { time, seconds, open, peak, cause }, place) => {
    const began = new Date(1000 * time), today = began.toDateString() === new Date().toDateString();
    const lasted = `${duration(seconds)}${open ? (heard ? " so far" : " or more") : ""}`;
    const texts = [today ? began.toLocaleTimeString() : began.toLocaleString(), lasted, peak.toFixed(1), cause || "not heard"];
    texts.forEach((text, n) => setText(row.cells[n], text));
    row.classList.toggle("open", open);
    row.classList.toggle("older", place >= INCIDENTS_SHOWN);
  };
  keepChildren(byId("incident-rows"), [...incidents].reverse(), (one) => one.serial, (one) => incidentRow(name, one), update);
}

function healthCell(row, reading) {
  const cell = add(row, "td", "", { className: "number" });
  if (!reading) return;
  const { value, low, high, unit, stands_out } = reading;
  cell.classList.toggle("stands-out", stands_out);
  cell.classList.toggle("quiet", value === null);
  // Only the digits that the range can vouch for.
  const places = Math.min(Math.max(Math.ceil(-Math.log10((high - low) / 2 || 1)), 0), MOST_PLACES);
  const rounded = (number) => (+number.toFixed(places)).toFixed(places);
  cell.append(`${stands_out ? "⚠\xa0" : ""}${value === null ? "unknown" : `${rounded(value)} ${unit}`}`);
  if (value !== null) add(cell, "small", `${rounded(low)} to ${rounded(high)}`);
}

let healthShown = "";
function showHealth(readings, note) {
  setText(byId("health-note"), note);
  if (healthShown === (healthShown = JSON.stringify(readings))) return;
  const parts = new Map(), health = emptied("health");
  for (const reading of readings) parts.set(reading.part, { ...parts.get(reading.part), [reading.quantity]: reading });
  const kindOf = (part, of) => (part === "robot" ? "Whole robot" : of.strength || of.friction || !(of.bias || part.includes(".")) ? "Joint" : "Sensor");
  for (const [kind, usual] of HEALTH_TABLES) {
    const own = [...parts].filter(([part, of]) => kindOf(part, of) === kind);
    if (!own.length) continue;
    const found = own.flatMap(([, of]) => Object.keys(of));
    const quantities = [...new Set([...usual.filter((quantity) => found.includes(quantity)), ...found])];
    const table = add(health, "table"), head = add(add(table, "thead"), "tr"), body = add(table, "tbody");
    add(head, "th", kind, { scope: "col" });
    for (const quantity of quantities) add(head, "th", capitalised(quantity), { scope: "col", className: "number" });
    for (const [part, of] of own) {
      const row = add(body, "tr");
      add(row, "th", part === "robot" ? "" : part, { scope: "row" });
      for (const quantity of quantities) healthCell(row, of[quantity]);
    }
  }
}

// `details` is null when there are none to be believed.
function showHealthOf(robot, details) {
  if (!details || robot.state === "blind") return showHealth([], "No readings while the robot is not monitored.");
  if (!details.readings.length) return showHealth([], "The monitor sends no readings.");
  const legend = "Readings lag a sudden fault. As trained, strength is 100 % and the rest are 0. Below each is its likely range.";
  const news = details.health ? `Lately: ${details.health}. ` : "";
  return showHealth(details.readings, news + legend);
}

// The last minute moves on while no answer comes, so that old scores do not pass for new ones.
function aged({ seconds, times, scores, spans }, age) {
  const earlier = (list) => list.map((span) => span.map((time) => time - age));
  const moved = Object.fromEntries(Object.entries(spans).map(([name, list]) => [name, earlier(list)]));
  moved.unchecked.push([-age, 0]);
  return { seconds, times: times.map((time) => time - age), scores, spans: moved };
}
