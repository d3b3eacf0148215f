// The page shows what its address says. Every control only changes the address.
const column = (name, title, text, value) => ({ name, title, text, value, number: Boolean(value) });
const SUBJECT_COLUMNS = [column("part", "Part", (row) => row.part), column("quantity", "Quantity", (row) => row.quantity)];
// Rounded down, so that only what stands out reads 1.0 or more.
const rankColumn = (title) => column("rank", title, ({ rank }) => (rank === null ? "" : (Math.floor(10 * rank) / 10).toFixed(1)), (row) => row.rank);
const wordsColumn = column("words", "In words", (row) => row.words);
const link = SOURCES.length > 1 ? ({ part, quantity }) => address.with({ part, quantity }) : undefined;
const tableOf = (id, sortName, columns, pageRows) =>
  new Table(byId(id), [...SUBJECT_COLUMNS, ...columns], { link, pageRows, onSort: (sort) => address.go({ [sortName]: sort }) });

const trendTable = tableOf("trends", "trendsort", [rankColumn("Stands out"), wordsColumn], 5);
const readingTable = tableOf("readings", "sort", [
  column("value", "Reading", valueText, (row) => row.value),
  column("interval", "Interval", intervalText, (row) => (isTold(row) ? row.high - row.low : null)),
  column("usual", "As trained", (row) => withUnit(row.usual, row), (row) => row.usual),
  rankColumn("Stands out"),
  ...(SOURCES.length > 1 ? [column("often", "In recordings", (row) => tally(row).join(" of "), (row) => tally(row)[0])] : []),
  wordsColumn,
], 10);
const changeTable = tableOf("changes", "changesort", [
  column("before", "In the other recording", (row) => readingText(row.before), (row) => row.before?.value ?? null),
  column("now", "In this one", (row) => readingText(row.now), (row) => row.value),
  column("change", "Change", (row) => (row.change === null ? "" : withUnit("+".repeat(row.change > 0) + figure(row.change, row), row)), (row) => row.change),
  rankColumn("Apart"),
], 10);
let shown;

// Without a choice in the address, it shows whatever stands out most.
function chosen(asked) {
  const source = SOURCES[asked.recording - 1] ?? LATEST;
  const candidates = [...ranked(TRENDS.filter(standsOut)), ...ranked(ROBOTS.flatMap((one) => readingsOf(LATEST, one)))];
  const robot = ROBOTS.find((one) => String(one) === asked.robot) ?? candidates[0]?.robot ?? ROBOTS[0];
  const named = (wanted) => SUBJECTS.find(({ part, quantity }) => part === wanted?.part && quantity === wanted?.quantity);
  const likeliest = candidates.filter((one) => one.robot === robot);
  const subject = named(asked) ?? named(likeliest.find(({ quantity }) => quantity === asked.quantity) ?? likeliest[0]) ?? SUBJECTS[0];
  return { asked, source, robot, subject, other: SOURCES[asked.against - 1] };
}

function showTrends({ asked, robot, subject }) {
  const trends = TRENDS.filter((trend) => trend.robot === robot), own = trends.find((trend) => subjectName(trend) === subjectName(subject));
  byId("trend-verdict").textContent = capitalised(trendVerdict(trends));
  byId("trends").hidden = !trends.length;
  trendTable.show(trends, asked.trendsort ?? "-rank", own);
  byId("history-title").textContent = `${subject.part}: ${subject.quantity}`;
  byId("history-words").textContent = own?.words ?? "";
  const parts = SUBJECTS.filter(({ quantity }) => quantity === subject.quantity).map(({ part }) => [part, part]);
  fillOptions(byId("part"), parts);
  byId("part").value = subject.part;
  byId("quantity").value = subject.quantity;
  byId("overview-title").textContent = `${capitalised(subject.quantity)} of every part`;
  byId("overview-part").hidden = parts.length < 2;
}

function showRecording({ asked, robot, source, other }) {
  const readings = readingsOf(source, robot), changes = other ? changesOf(source, other, robot) : [];
  const matches = (row) => matchesSearch(subjectName(row), asked.find), told = (other ? changes : readings).filter(({ rank }) => rank !== null);
  const count = told.filter(standsOut).length;
  byId("recording-title").textContent = `Recording ${sourceText(source)} (${duration(source.seconds)})`;
  byId("recording-verdict").textContent = !told.length ? "The data cannot tell anything here." : other
    ? `Against recording ${sourceText(other)}: in ${count} of ${counted(told.length, "reading")} the two intervals do not overlap, so “Apart” is 1 or more. ` +
      "Ordinary differences between days, and chance, can part a few as well."
    : `Against the trained robot: ${count || "none"} of ${counted(told.length, "reading")} ${count > 1 ? "stand" : "stands"} out.`;
  byId("readings").hidden = !(byId("changes").hidden = !other);
  readingTable.show(readings.filter(matches), asked.sort ?? "-rank");
  changeTable.show(changes.filter(matches), asked.changesort ?? "-rank");
  showKey(byId("panel-key"), [
    [COLOURS.line, "reading, with its interval"], [COLOURS.bad, "stands out from the trained robot"],
    ...(other ? [[EARLIER, "the other recording"]] : []), [COLOURS.ink, "dashed: as trained"],
  ]);
  showUntold(readings.filter((reading) => !isTold(reading)));
}

function showUntold(readings) {
  const list = emptied("untold"), reasons = new Map();
  for (const { words, quantity, part } of readings) {
    const reason = `${capitalised(quantity)}: ${words}`;
    reasons.set(reason, [...(reasons.get(reason) ?? []), part]);
  }
  for (const [reason, parts] of reasons) add(add(list, "li", `${reason}. `), "span", parts.join(", "), { className: "quiet" });
  for (const note of DATA.notes) add(list, "li", note);
  byId("untold-part").hidden = !list.children.length;
}

function draw() {
  const onClick = (place) => SOURCES[Math.round(place)] && address.go({ recording: Math.round(place) + 1 });
  const visible = (id) => !byId(id).closest("[hidden]");
  return Promise.all([
    visible("history") && drawHistory(byId("history"), shown, onClick),
    visible("overview") && drawOverview(byId("overview"), shown, onClick),
    drawPanels(byId("panels"), shown),
  ]);
}

async function show(asked) {
  const before = shown;
  shown = chosen(asked);
  const { robot, source, other, subject } = shown;
  for (const [id, value] of Object.entries({ robot, recording: source.index + 1, against: other ? other.index + 1 : "" })) byId(id).value = value;
  if (subject) showTrends(shown);
  showRecording(shown);
  if (["robot", "source", "other", "subject"].some((name) => shown[name] !== before?.[name])) await draw();
}

const sourceOptions = SOURCES.map((source) => [source.index + 1, sourceText(source)]);
fillOptions(byId("recording"), sourceOptions);
fillOptions(byId("against"), [["", "the trained robot"], ...sourceOptions]);
fillOptions(byId("robot"), ROBOTS.map((robot) => [robot, robot]));
fillOptions(byId("quantity"), QUANTITIES.map((quantity) => [quantity, quantity]));
for (const id of ["recording", "against", "robot", "quantity"]) byId(id).onchange = ({ target }) => address.go({ [id]: target.value });
byId("part").onchange = ({ target }) => address.go({ part: target.value, quantity: shown.subject.quantity });
address.bindField(byId("find"));
for (const id of ["readings", "changes"]) byId(id).onclick = ({ target }) => target.matches("a") && address.scrollOnArrival(target.hash, "history-part");

byId("robots").hidden = ROBOTS.length < 2;
byId("recordings").hidden = SOURCES.length < 2;
byId("over-time").hidden = SOURCES.length < 2 || !SUBJECTS.length;
byId("origin").textContent = `${counted(SOURCES.length, "recording")}, ${duration(SOURCES.reduce((sum, { seconds }) => sum + seconds, 0))} in all. ` +
  `Read against the model ${DATA.model_name} on ${dateOf(DATA.made)}, by surprise_monitor ${DATA.version}.`;
showKey(byId("history-key"), [
  [COLOURS.line, "reading, with its interval"], [COLOURS.bad, "stands out"], [FAINT, "the other parts"],
  [COLOURS.ink, "dashed: as trained"], [COLOURS.warn, "cross: cannot tell; dashed: the chosen recording"],
]);
showKey(byId("overview-key"), OVERVIEW_BANDS);
showBanner(byId("answer"), opening());
onNewWidth(() => shown && draw());
address.follow(show);
