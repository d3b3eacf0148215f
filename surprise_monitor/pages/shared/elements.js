"use strict";
// Building the page. Names from the data are only ever set as text.
const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent);

function add(parent, tag, text = "", properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }, properties));
}

function emptied(id) {
  byId(id).replaceChildren();
  return byId(id);
}

// Takes [colour, words] pairs.
function showKey(element, entries) {
  element.replaceChildren();
  for (const [colour, words] of entries) {
    const entry = add(element, "span");
    add(entry, "i").style.background = colour;
    entry.append(words);
  }
}

// Takes [value, words] pairs.
function fillOptions(select, options) {
  select.replaceChildren(...options.map(([value, words]) => new Option(words, value)));
}

// A line is [label, text], and for a link also the address and the id of the element to scroll to.
function showBanner(element, { tone, headline, lines }) {
  element.replaceChildren();
  element.className = `banner ${tone}`;
  add(element, "p", headline, { className: "headline" });
  const list = add(element, "ul");
  for (const [label, text, link, section] of lines) {
    const item = add(list, "li");
    add(item, "strong", `${label}: `);
    item.append(text, " ");
    if (!link) continue;
    const href = `#${new URLSearchParams(link)}`, onclick = () => address.scrollOnArrival(href, section);
    add(item, "a", "Show", { href, onclick, className: "screen-only", ariaLabel: `Show: ${label}` });
  }
}

const matchesSearch = (text, search = "") => search.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function duration(seconds) {
  if (seconds < 180) return `${+seconds.toFixed(seconds < 1 ? 2 : 1)} s`;
  return seconds < 7200 ? `${+(seconds / 60).toFixed(1)} min` : `${+(seconds / 3600).toFixed(1)} h`;
}

// In UTC, so that everyone who is sent the page reads the same time.
const dateOf = (unixSeconds) => `${new Date(1000 * unixSeconds).toISOString().slice(0, 19).replace("T", " ")} UTC`;
