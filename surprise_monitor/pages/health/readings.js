// The data, unpacked. A subject is one quantity of one part. A reading's value is null where the data cannot tell.
const SOURCES = DATA.sources.map(([name, start, seconds], index) => ({ name, start, seconds, index, readings: new Map() }));
const SUBJECTS = DATA.subjects.map(([part, quantity, unit, usual]) => ({ part, quantity, unit, usual }));
const QUANTITIES = [...new Set(SUBJECTS.map(({ quantity }) => quantity))];
const TRENDS = DATA.trends.map(([robot, part, quantity, rank, words]) => ({
  robot, part, quantity, rank, words: rank !== null && rank < 1 ? `not singled out: ${words}` : words,
}));
const LATEST = SOURCES.at(-1);

const subjectName = ({ part, quantity }) => `${part} ${quantity}`;
for (const [source, robot, subject, value, low, high, rank, phrase] of DATA.readings) {
  const { readings } = SOURCES[source], own = readings.get(robot) ?? readings.set(robot, new Map()).get(robot);
  const reading = { ...SUBJECTS[subject], robot, value, low, high, rank: value === null ? null : rank, words: DATA.phrases[phrase] };
  own.set(subjectName(reading), reading);
}
const ROBOTS = [...new Set(SOURCES.flatMap(({ readings }) => [...readings.keys()]))].sort((a, b) => a - b);

const readingsOf = (source, robot) => [...(source?.readings.get(robot)?.values() ?? [])];
const isTold = (reading) => (reading?.value ?? null) !== null;
const standsOut = ({ rank }) => rank >= 1;
const ranked = (list) => [...list].sort((a, b) => (b.rank ?? -1) - (a.rank ?? -1));

// A reading in another unit, as from a recording without torque, cannot be set beside the rest.
function readingOf(source, robot, subject) {
  const reading = source?.readings.get(robot)?.get(subjectName(subject));
  return isTold(reading) && reading.unit !== subject.unit ? undefined : reading;
}

// Returns in how many recordings a subject stands out, and in how many it could be read.
function tally(reading) {
  const told = () => SOURCES.map((source) => readingOf(source, reading.robot, reading)).filter(isTold);
  return (reading.tally ??= [told().filter(standsOut).length, told().length]);
}

// Pairs each reading with its like in another recording. The rank is 1 where their intervals just touch.
function changesOf(source, other, robot) {
  return readingsOf(source, robot).map((now) => {
    const before = readingOf(other, robot, now);
    if (!isTold(now) || !isTold(before)) return { ...now, now, before, change: null, rank: null };
    const change = now.value - before.value, [lower, upper] = change > 0 ? [before, now] : [now, before];
    const reach = (lower.high ?? Infinity) - lower.value + upper.value - (upper.low ?? -Infinity);
    return { ...now, now, before, change, rank: change && Math.abs(change) / reach };
  });
}

// Gives as many decimals as the reading's interval can bear.
function figure(number, { low, high }) {
  if (number === null) return "?";
  const decimals = high - low > 0 ? 1 - Math.floor(Math.log10(high - low)) : 3;
  return number.toFixed(Math.min(Math.max(decimals, 0), 6)).replace(/^-(?=[0.]*$)/, "");
}
const withUnit = (text, { unit }) => (unit === "%" ? `${text}%` : `${text} ${unit}`.trim());
const valueText = (reading) => (isTold(reading) ? withUnit(figure(reading.value, reading), reading) : "cannot tell");
const intervalText = (reading) => (isTold(reading) ? `${figure(reading.low, reading)} to ${figure(reading.high, reading)}` : "");
const readingText = (reading) => valueText(reading) + (isTold(reading) ? ` (${intervalText(reading)})` : "");
const sourceText = ({ name, start, index }) => `${SOURCES.length > 1 ? `${index + 1}. ` : ""}${name}${start ? `, ${dateOf(start)}` : ""}`;

// The words name their part only sometimes.
const sentence = (one) => (one.words.includes(one.part) ? one.words : [subjectName(one), one.words].filter(Boolean).join(": "));
