// The page's state and controls. Names from the data are only ever set as text.
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
let run, view, chosen, heatRow, drag;

function add(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

async function unpack(text, Kind) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = binary.charCodeAt(n);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Kind(await new Response(stream).arrayBuffer());
}

async function open(index) {
  const packed = report.runs[index];
  const kinds = { ticks: Uint32Array, surprise: Float32Array, score: Float32Array, status: Uint8Array, heat: Uint8Array };
  const opened = { ...packed };
  for (const [name, Kind] of Object.entries(kinds)) opened[name] = await unpack(packed[name], Kind);
  opened.times = new Float64Array(opened.ticks.length);
  for (let n = 0, ticks = 0; n < opened.times.length; n++) opened.times[n] = (ticks += opened.ticks[n]) / report.ticks_per_second;
  run = opened;
  byId("notes").replaceChildren();
  for (const note of run.notes) add(byId("notes"), "li", note);
  answer();
  listIncidents();
  choose(run.incidents.length ? 0 : undefined);
  zoom(-Infinity, Infinity);
  document.body.dataset.ready = index;
}

function answer() {
  const [first] = run.incidents, count = run.incidents.length, box = byId("answer");
  let scored = 0;
  for (const surprise of run.surprise) scored += !Number.isNaN(surprise);
  const seconds = run.times.at(-1) - run.times[0] + report.dt, share = Math.min((scored * report.dt) / seconds, 1);
  const coverage = `${(Math.floor(1000 * share) / 10).toFixed(1)}% of the ${seconds.toFixed(1)} s was scored.` +
    (run.blind ? ` The longest part that was not: ${run.blind}.` : "");
  box.className = first ? "alarm" : share < 0.8 || run.blind ? "blind" : "";
  box.textContent = first
    ? `${count === 1 ? "One anomaly. It" : `${count} anomalies. The first`} rose from ${first.rise.toFixed(2)} s and rang at ` +
      `${first.start.toFixed(2)} s, in ${first.channels[0]} (${first.fault === "unknown" ? "cause unknown" : `likely ${first.fault}`}). ${coverage}`
    : `No anomaly in what was scored. ${coverage}`;
}

function listIncidents() {
  byId("incidents").replaceChildren();
  run.incidents.forEach((found, index) => {
    const row = add(byId("incidents"), "tr"), show = () => (choose(index), zoom(found.rise - 5, found.end + 5));
    const own = found.time > 1e9 && found.time < 1e10 ? new Date(1000 * found.time).toISOString() : found.time.toFixed(3);
    const numbers = [found.rise, found.start, found.end - found.start + report.dt, found.peak].map((value) => value.toFixed(2));
    for (const cell of [index + 1, ...numbers, found.channels.join(", "), found.fault, found.step, own]) add(row, "td", cell);
    Object.assign(row, { tabIndex: 0, onclick: show, onkeydown: (event) => event.key === "Enter" && show() });
  });
}

function choose(index) {
  chosen = index;
  [...byId("incidents").children].forEach((row, n) => row.classList.toggle("chosen", n === index));
  const found = run.incidents[index];
  byId("detail").replaceChildren();
  byId("detail-title").textContent = found ? `Incident ${index + 1}: predicted against observed` : "";
  byId("detail-key").textContent = !found ? "" : found.detail
    ? "Black is observed. Blue is predicted one step ahead, with two standard deviations. The dashed line is the alarm."
    : "Only a recording's first incidents have this plot. Make a report with --start for later ones.";
  for (const suspect of found?.detail?.suspects ?? []) {
    const less = (values) => values.map((value, n) => (value === null || suspect.predicted[n] === null ? null : value - suspect.predicted[n]));
    const miss = { ...suspect, name: "  less the prediction", observed: less(suspect.observed), predicted: less(suspect.predicted) };
    for (const [curves, height] of [[suspect, 160], [miss, 130]])
      drawSuspect(add(byId("detail"), "canvas"), found.detail.elapsed, curves, found.start, height);
  }
}

function zoom(from, to) {
  const first = run.times[0], last = run.times.at(-1) + report.dt;
  const span = Math.min(Math.max(to - from, 10 * report.dt), last - first);
  from = Math.min(Math.max(from, first), last - span);
  view = [from, from + span];
  const edges = edgesOf(run.times, view, surface(byId("score"), 170).columns);
  const shades = shadesOf(run, view, edges, report.dt, report.statuses);
  drawSeries(byId("surprise"), "surprise (nats)", run, run.surprise, view, shades);
  drawSeries(byId("score"), "score (1 rings)", run, run.score, view, shades, 1);
  heatRow = drawHeat(byId("heat"), run, view, shades, report.channels, report.heat_unit);
  byId("timeline").dataset.view = view;
}

function timeAt(event, [from, to] = view) {
  const box = byId("timeline").getBoundingClientRect();
  return from + ((event.clientX - box.left - LEFT) / (box.width - LEFT - RIGHT)) * (to - from);
}

function readOut(event) {
  const step = Math.min(firstAt(run.times, timeAt(event)), run.times.length - 1);
  const values = Number.isNaN(run.score[step]) ? "not scored" : `surprise ${run.surprise[step].toFixed(1)}, score ${run.score[step].toFixed(2)}`;
  const channel = event.target.id === "heat" ? report.channels[Math.floor(event.offsetY / heatRow)] : "";
  byId("readout").textContent = drag && !drag.pans
    ? `Zoom to ${drag.time.toFixed(2)} s – ${timeAt(event).toFixed(2)} s`
    : `${run.times[step].toFixed(2)} s: ${report.statuses[run.status[step]]}, ${values} ${channel ?? ""}`;
}

const timeline = byId("timeline");
timeline.onpointerdown = (event) => (drag = { time: timeAt(event), x: event.clientX, view, pans: event.shiftKey });
timeline.onpointermove = (event) => {
  if (drag?.pans) zoom(...drag.view.map((edge) => edge + drag.time - timeAt(event, drag.view)));
  readOut(event);
};
window.onpointerup = (event) => {
  if (drag && !drag.pans && Math.abs(event.clientX - drag.x) > 4) zoom(...[drag.time, timeAt(event)].sort((a, b) => a - b));
  drag = undefined;
};
timeline.onwheel = (event) => {
  if (event.target.id === "heat") return; // it is tall, so there the page must still scroll
  event.preventDefault();
  const centre = timeAt(event), factor = event.deltaY > 0 ? 1.4 : 1 / 1.4;
  zoom(...view.map((edge) => centre + (edge - centre) * factor));
};
timeline.ondblclick = byId("whole").onclick = () => zoom(-Infinity, Infinity);
window.onresize = () => run && (zoom(...view), choose(chosen));
for (const line of report.model) add(byId("model"), "li", line);
for (const { name, incidents } of report.runs) add(byId("runs"), "option", `${name} (anomalies: ${incidents.length})`);
byId("runs").onchange = () => open(byId("runs").selectedIndex);
byId("runs").selectedIndex = Math.max(report.runs.findIndex((one) => one.incidents.length), 0);
byId("runs").onchange();
