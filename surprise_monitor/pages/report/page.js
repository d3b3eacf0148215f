// The page shows what its address says. Every control only changes the address.
const OF_ONE_RUN = { incident: null, time: null, detail: null, at: null, find: null, kind: null, least: null };
const kindInWords = (fault) => (fault === "unknown" ? "cause unknown" : fault.replaceAll("_", " "));
const numberColumn = (name, title, digits, help) => ({
  name, title, help, number: true, value: (row) => row[name], text: (row) => row[name]?.toFixed(digits) ?? "",
});
let shown = {};

DATA.runs.forEach((run, index) => {
  run.index = index;
  run.incidents.forEach((incident, n) => (incident.number = n + 1));
  run.spans = run.spans.map(([start, seconds, cause]) => ({ start, seconds, cause }));
});

const runTable = new Table(byId("runs"), [
  { name: "name", title: "Run", text: (run) => run.name },
  ...(DATA.runs.some((run) => run.date) ? [{ name: "date", title: "Recorded", text: (run) => (run.date ? dateOf(run.date) : "") }] : []),
  numberColumn("seconds", "Length (s)", 1),
  numberColumn("unchecked", "Not checked (s)", 1),
  { name: "count", title: "Incidents", number: true, value: (run) => run.incidents.length, text: (run) => run.incidents.length },
  { name: "worst", title: "Worst incident", text: (run) => run.incidents[run.worst - 1]?.words ?? (run.live_alarms.length ? "the live monitor rang" : "") },
], { link: (run) => address.with({ ...OF_ONE_RUN, run: run.index }), onSort: (sort) => address.go({ runsort: sort }) });

const incidentTable = new Table(byId("incidents"), [
  { name: "number", title: "Incident", value: (row) => row.number, text: (row) => `No.\u00a0${row.number}` },
  { name: "words", title: "Cause", text: (row) => row.words },
  numberColumn("start", "Began (s)", 2, TIME_TITLE),
  numberColumn("lasted", "Lasted (s)", 2, "Without the time that was not checked"),
  numberColumn("peak", "Peak score", 1, "The alarm rings at 1"),
  { name: "suspects", title: "Suspects", text: (row) => row.channels.join(", ") },
  { name: "time", title: "Time stamp", value: (row) => row.time, text: (row) => (row.date ? dateOf(row.date) : row.time?.toFixed(2) ?? "") },
], { link: incidentAddress, onSort: (sort) => address.go({ sort }) });

const spanTable = new Table(byId("unchecked"), [
  numberColumn("start", "From (s)", 2),
  numberColumn("seconds", "Lasted (s)", 2),
  { name: "cause", title: "Why", text: (span) => span.cause },
], {
  link: ({ start, seconds }) => address.with({ time: Zoom.text([start - seconds, start + 2 * seconds]) }),
  onSort: (sort) => address.go({ gapsort: sort }),
});

function showRun(run) {
  const faults = [...new Set(run.incidents.map((one) => one.fault))].sort();
  fillOptions(byId("kind"), [["", "any"], ...faults.map((fault) => [fault, kindInWords(fault)])]);
  byId("run-name").textContent = run.name;
  byId("origin").textContent = (DATA.runs.length > 1 ? "" : `${run.name}${run.date ? `, recorded ${dateOf(run.date)}` : ""}. `) +
    `Checked against the model ${DATA.model_name} on ${dateOf(DATA.made)}, by surprise_monitor ${DATA.version}.`;
  showBanner(byId("answer"), run.opening);
  byId("incident-list").hidden = byId("incident").hidden = !run.incidents.length;
  byId("unchecked-list").hidden = !run.spans.length;
}

function listIncidents({ run, incident, asked }) {
  const { find = "", kind = "", least = "" } = asked, [from, to] = timelineZoom.view;
  const listed = run.incidents.filter((one) => {
    const text = [one.words, one.fault, kindInWords(one.fault), ...one.channels].join(" ");
    const inView = !asked.within || (one.end > from && one.start < to);
    return inView && (!kind || one.fault === kind) && !(one.peak < parseFloat(least)) && matchesSearch(text, find);
  });
  byId("kind").value = kind;
  incidentTable.show(listed, asked.sort ?? "number", incident);
  const filters = [find && `“${find}”`, kind && kindInWords(kind), least && `peak score from ${least}`, asked.within && "on the timeline"];
  byId("listed").textContent = listed.length === run.incidents.length
    ? `${counted(listed.length, "incident")}. Within one alarm, a fall, a much higher score or a new suspect starts a new incident.`
    : `${listed.length} of ${counted(run.incidents.length, "incident")}: ${filters.filter(Boolean).join(", ")}.`;
  const place = incidentTable.rows.indexOf(incident);
  for (const [id, other] of [["previous", incidentTable.rows[place - 1]], ["next", incidentTable.rows[place + 1]]]) {
    // A disabled button would drop the keyboard's focus.
    byId(id).ariaDisabled = String(!other);
    byId(id).onclick = () => other && location.assign(incidentAddress(other));
  }
}

// Unpacks what is not yet unpacked. The page changes only afterwards, and all at once.
async function load(asked) {
  const run = DATA.runs[parseInt(asked.run)] ?? DATA.runs[DATA.first_shown], sameRun = run === shown.run;
  const incident = run.incidents[asked.incident - 1] ?? incidentNear(run, parseFloat(asked.at)) ?? run.incidents[run.worst - 1];
  const [steps, surprise, detail] = await Promise.all([
    sameRun ? shown.steps : unpackSteps(run.steps),
    asked.surprise && ((sameRun && shown.surprise) || unpack(run.steps.surprise, Float32Array)),
    incident === shown.incident ? shown.detail : incident?.detail && unpackDetail(incident.detail),
  ]);
  return { asked, run, incident, steps, surprise, detail };
}

async function show(asked) {
  const before = shown;
  shown = await load(asked);
  const { run, incident, detail } = shown;
  const differs = (...names) => run !== before.run || names.some((name) => asked[name] !== before.asked[name]);
  if (run !== before.run) showRun(run);
  if (incident) describeIncident(shown);
  byId("plots").hidden = !(byId("no-plots").hidden = Boolean(detail));
  for (const [id, name] of Object.entries(TICK_BOXES)) byId(id).checked = Boolean(asked[name]);
  const newIncident = incident !== before.incident, newTimeline = differs("time", "channels", "surprise");
  const drawn = [
    (newTimeline || newIncident) && drawTimeline(shown, !newTimeline),
    detail && (newIncident || differs("detail")) && drawIncident(shown),
  ];
  if (DATA.runs.length > 1) runTable.show(DATA.runs, asked.runsort ?? "name", run);
  listIncidents(shown);
  spanTable.show(run.spans, asked.gapsort ?? "start");
  await Promise.all(drawn);
}

const TICK_BOXES = { "all-channels": "channels", "with-surprise": "surprise", "in-view": "within" };
for (const [id, name] of Object.entries(TICK_BOXES)) byId(id).onchange = ({ target }) => address.go({ [name]: target.checked ? 1 : null });
byId("kind").onchange = ({ target }) => address.go({ kind: target.value });
for (const id of ["find", "least"]) address.bindField(byId(id));
byId("unchecked").onclick = ({ target }) => target.matches("a") && address.scrollOnArrival(target.hash, "timeline");

byId("title").textContent = document.title;
for (const line of DATA.model) add(byId("model"), "li", line);
byId("all-runs").hidden = DATA.runs.length < 2;
showBanner(byId("overall"), DATA.opening);
onNewWidth(() => {
  if (shown.run) drawTimeline(shown);
  if (shown.detail) drawIncident(shown);
});
address.follow(show);
