// The status, the fleet's tiles and the buttons.
const HEADLINES = { anomaly: "Alarm", blind: "Not monitoring", paused: "Paused", changed: "Changed", ok: "OK" }; // worst first
const CHECK_MS = 100, DETAILS_MS = 500;
const DETAILS_SECONDS = 3; // after this they are too old to show
const SHORTEST_RING_SECONDS = 1.5, RECENT_SECONDS = 600;
const NO_DETAILS = { chart: { seconds: 60, times: [], scores: [], spans: { unchecked: [[-60, 0]] } }, incidents: [] };

const rank = ({ state }) => Object.keys(HEADLINES).indexOf(state);
const nameOf = ({ name }) => (name === "/" ? "The robot" : name);
const causeOf = ({ state, cause }) => (state === "ok" ? "moving as expected" : cause);

let chosen = null; // the robot that is shown in full
let followed = ""; // its name, while the address names none
let held = null; // its last details
let sinceIncident = () => Infinity, nextCheck;
const incidentsSeen = new Map();

function noteOf(robots, worst) {
  const counts = Object.entries(HEADLINES).map(([state, words]) => [robots.filter((robot) => robot.state === state).length, words]);
  const fleet = robots.length > 1 ? `${counts.filter(([count]) => count).map(([count, words]) => `${words}: ${count}`).join(" · ")}. ` : "";
  const [last] = robots.filter(({ latest }) => latest).sort((a, b) => b.latest.open - a.latest.open || a.latest.ago - b.latest.ago);
  if (!last || worst.state === "anomaly") return fleet;
  const { open, cause } = last.latest, ago = last.latest.ago + link.age(), where = robots.length > 1 ? ` on ${last.name}` : "";
  if (open) return `${fleet}An incident${where} has not been seen to end: ${cause}`;
  return ago < RECENT_SECONDS ? `${fleet}Last incident${where}, ${duration(Math.max(Math.round(ago), 1))} ago: ${cause}` : fleet;
}

function showStatus(robots) {
  const nobody = { state: "blind", cause: link.isLost() ? link.problem : "no monitor has been heard yet" };
  const worst = robots.reduce((a, b) => (rank(b) < rank(a) ? b : a), robots[0] ?? nobody);
  const named = robots.length > 1 && worst.state !== "ok" && !link.isLost();
  // A cause may begin with a joint's name, whose letters must stay as they are.
  const cause = ["anomaly", "changed"].includes(worst.state) || named ? causeOf(worst) : capitalised(causeOf(worst));
  byId("status").dataset.state = worst.state;
  setText(byId("headline"), HEADLINES[worst.state]);
  setText(byId("cause"), named ? `${worst.name}: ${cause}` : cause);
  setText(byId("note"), noteOf(robots, worst));
  const title = `${HEADLINES[worst.state]} · Surprise monitor`;
  if (document.title !== title) document.title = title;
  sound.play(sinceIncident() < SHORTEST_RING_SECONDS ? "anomaly" : worst.state);
  setText(byId("sound"), sound.isOn() ? "Sound is on" : "Sound is off");
  byId("sound").setAttribute("aria-pressed", sound.isOn());
}

function showTiles(robots) {
  const make = ({ name }) => {
    const tile = Object.assign(document.createElement("a"), { href: `#${new URLSearchParams({ robot: name })}` });
    for (const tag of ["span", "strong", "small"]) add(tile, tag);
    return tile;
  };
  byId("tiles").hidden = robots.length < 2;
  keepChildren(byId("tiles"), robots, ({ name }) => name, make, (tile, robot) => {
    tile.dataset.state = robot.state;
    tile.setAttribute("aria-current", robot === chosen);
    [robot.name, HEADLINES[robot.state], counted(robot.incidents, "incident")].forEach((text, n) => setText(tile.children[n], text));
  });
}

// Until someone picks a robot or starts to use one, the page turns to a robot whose alarm rings.
function choose(robots) {
  const before = chosen?.name, named = (wanted) => robots.find(({ name }) => name === wanted);
  const inUse = byId("confirm").open || byId("robot").matches(":focus-within, :active");
  if (!inUse && named(followed)?.state !== "anomaly") followed = robots.find(({ state }) => state === "anomaly")?.name ?? followed;
  chosen = named(address.read().robot) ?? named(followed) ?? robots[0] ?? null;
  followed = address.read().robot ? "" : chosen?.name;
  byId("robot").hidden = !chosen;
  if (!chosen) return;
  setText(byId("name"), nameOf(chosen));
  byId("own-cause").hidden = robots.length < 2;
  setText(byId("own-cause"), `${HEADLINES[chosen.state]}: ${causeOf(chosen)}`);
  byId("snapshot").disabled = byId("reset").disabled = !chosen.heard;
  byId("forget").hidden = chosen.heard || chosen.expected || robots.length < 2 || link.isLost();
  if (chosen.name !== before) {
    held = null;
    setText(byId("answer"), "");
    setTimeout(showDetails);
  }
  showHealthOf(chosen, held?.age() < DETAILS_SECONDS ? held : null);
}

function show() {
  clearTimeout(nextCheck);
  nextCheck = setTimeout(show, CHECK_MS);
  const robots = link.robots();
  for (const { name, incidents } of robots) {
    if (incidents > (incidentsSeen.get(name) ?? incidents)) sinceIncident = stopwatch();
    incidentsSeen.set(name, incidents);
  }
  showStatus(robots);
  choose(robots);
  showTiles(robots);
}

function showDetails() {
  if (!chosen || document.hidden) return;
  const { chart, incidents, black_box_problem: problem } = held ?? NO_DETAILS;
  byId("black-box").hidden = !problem;
  setText(byId("black-box"), problem ? `Incidents are not being saved: ${problem}` : "");
  showIncidents(chosen, incidents);
  showChart(held?.age() > link.overview.quiet_seconds ? aged(chart, held.age()) : chart);
}

async function followDetails() {
  for (;;) {
    const name = chosen?.name, age = stopwatch();
    if (name && !document.hidden) {
      const details = await ask("details", { robot: name }).then((response) => response.json()).catch(() => null);
      if (details && name === chosen?.name) held = { ...details, age };
      setTimeout(showDetails);
    }
    await pause(held ? DETAILS_MS : CHECK_MS);
  }
}

async function press(action, robot, words, query = {}) {
  const say = (text, failed) => {
    byId("answer").className = failed ? "failed" : "";
    setText(byId("answer"), robot.name === "/" ? text : `${robot.name}: ${text}`);
  };
  say("Asking…");
  try {
    const post = { method: "POST", headers: { "Content-Type": "application/json" } };
    say(`${words}: ${await (await ask(action, { robot: robot.name, ...query }, post)).text()}`);
  } catch (error) {
    say(error instanceof Refusal ? `Not confirmed: ${error.message}` : "No answer came. It may or may not have taken effect.", true);
  }
}

function askBeforeReset() {
  const robot = chosen, dialog = byId("confirm");
  setText(byId("question"), robot.name === "/" ? "Reset the alarm?" : `Reset the alarm of ${robot.name}?`);
  byId("cancel").onclick = () => dialog.close();
  byId("confirmed").onclick = () => {
    dialog.close();
    press("reset", robot, "Reset", { seen: robot.latest?.serial ?? "" });
  };
  dialog.showModal();
}

byId("sound").onclick = sound.toggle;
byId("snapshot").onclick = () => press("snapshot", chosen, "Snapshot");
byId("forget").onclick = () => press("forget", chosen, "Done");
byId("reset").onclick = askBeforeReset;
byId("all-incidents").onclick = () => {
  byId("incidents").classList.toggle("all");
  showDetails();
};
showKey(byId("key"), [[STATUS_SHADES.anomaly, "alarm"], [STATUS_SHADES.changed, "changed since training"], [STATUS_SHADES.unchecked, "not monitored"]]);
addEventListener("hashchange", show);
addEventListener("pageshow", show);
document.addEventListener("visibilitychange", show);
onNewWidth(showDetails);
link.follow(show);
followDetails();
