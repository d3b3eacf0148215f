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

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function duration(seconds) {
  if (seconds < 180) return `${+seconds.toFixed(seconds < 1 ? 2 : 1)} s`;
  return seconds < 7200 ? `${+(seconds / 60).toFixed(1)} min` : `${+(seconds / 3600).toFixed(1)} h`;
}

// In UTC, so that everyone who is sent the page reads the same time.
const dateOf = (unixSeconds) => `${new Date(1000 * unixSeconds).toISOString().slice(0, 19).replace("T", " ")} UTC`;
