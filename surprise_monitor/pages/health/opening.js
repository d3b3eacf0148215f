// The opening lines: what is getting worse, then what stands out in the latest recording.
const MOST_NAMED = 5;
const MOSTLY_UNTOLD = 0.5; // with more than this share untold, "nothing stands out" is no all-clear

function opening() {
  const latest = ROBOTS.flatMap((robot) => readingsOf(LATEST, robot)), told = latest.filter(isTold);
  const worse = ranked(TRENDS.filter(standsOut)), apart = ranked(told.filter(standsOut)), several = SOURCES.length > 1;
  const where = several ? " in the latest recording" : "", blind = told.length <= (1 - MOSTLY_UNTOLD) * latest.length;
  const earlier = SOURCES.slice(0, -1).filter((source) => ROBOTS.some((robot) => readingsOf(source, robot).some(standsOut)));

  const often = (reading) => (several ? `, and stands out in ${tally(reading).join(" of ")} recordings` : "");
  const named = (label, list, part) => [
    ...list.slice(0, MOST_NAMED).map((one) => [
      label,
      `${ROBOTS.length > 1 ? `robot ${one.robot}, ` : ""}${sentence(one)}${isTold(one) ? `. It reads ${readingText(one)}${often(one)}` : ""}.`,
      several || ROBOTS.length > 1 ? { robot: one.robot, part: one.part, quantity: one.quantity } : null,
      several ? "history-part" : part,
    ]),
    ...(list.length > MOST_NAMED ? [[label, `${list.length - MOST_NAMED} more, in the tables below.`]] : []),
  ];
  const lines = [...named("Getting worse", worse), ...named("Stands out", apart, "one-recording")];
  if (!worse.length) lines.push(["Over time", trendVerdict(TRENDS)]);
  if (earlier.length) {
    const { index, name } = earlier.at(-1);
    lines.push(["Earlier", `something stood out in ${counted(earlier.length, "other recording")}, last in ${name}.`, { recording: index + 1 }, "one-recording"]);
  }
  if (told.length < latest.length)
    lines.push(["Cannot tell", `${latest.length - told.length} of ${counted(latest.length, "reading")}${where}.`, {}, "untold-part"]);
  lines.push(...DATA.notes.slice(0, MOST_NAMED).map((note) => ["Note", note]));
  if (DATA.notes.length > MOST_NAMED) lines.push(["Note", `${DATA.notes.length - MOST_NAMED} more.`, {}, "untold-part"]);

  const verdict = (tone, headline) => ({ tone, headline, lines });
  if (worse.length) return verdict("bad", `Getting worse: ${worse.length > 1 ? counted(worse.length, "reading") : subjectName(worse[0])}`);
  if (apart.length) return verdict("warn", `${counted(apart.length, "reading")} ${apart.length > 1 ? "stand" : "stands"} out${where}`);
  if (!told.length) return verdict("warn", `Nothing could be read${where}`);
  return blind ? verdict("warn", `Nothing stands out${where}, but little could be read`) : verdict("good", `Nothing stands out${where}`);
}

function trendVerdict(trends) {
  const judged = trends.filter(({ rank }) => rank !== null), worse = judged.filter(standsOut);
  if (!judged.length) return `no trend can be judged from ${SOURCES.length > 1 ? `these ${SOURCES.length} recordings` : "one recording"}.`;
  return `${worse.length || "none"} of ${counted(judged.length, "reading")} ${worse.length > 1 ? "are" : "is"} singled out as getting worse.`;
}
