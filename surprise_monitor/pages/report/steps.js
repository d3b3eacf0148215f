// A run's steps: unpacking them, and thinning them for the screen without losing a peak.

// Undoes `packed` in packing.py, for values of one byte or of four.
async function unpack(text, Kind) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = binary.charCodeAt(n);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  if (Kind === Uint8Array) return planes;
  const count = planes.length / 4, words = new Uint32Array(count);
  for (let n = 0; n < count; n++)
    words[n] = planes[n] | (planes[count + n] << 8) | (planes[2 * count + n] << 16) | (planes[3 * count + n] << 24);
  return new Kind(words.buffer);
}

// `rows` gives the channel of each column of `heat`. `resumes` is the step after a part that is left out.
async function unpackSteps(packed) {
  const kinds = { ticks: Uint32Array, score: Float32Array, status: Uint8Array, heat: Uint8Array };
  const [ticks, score, status, heat] = await Promise.all(Object.entries(kinds).map(([name, Kind]) => unpack(packed[name], Kind)));
  const times = new Float64Array(ticks.length), { first } = packed, perSecond = DATA.ticks_per_second;
  for (let n = 0, sum = 0; n < times.length; n++) times[n] = first + (sum += ticks[n]) / perSecond;
  return {
    live: packed.live && (await unpack(packed.live, Float32Array)),
    times, score, status, heat, heatWidth: packed.heat_width ?? 1, resumes: packed.resumes,
    rows: packed.rows ?? [...DATA.channels.keys()], whole: [first, times.at(-1) + DATA.dt],
  };
}

const TICK = 1 / DATA.ticks_per_second;

function firstAt(times, time) {
  let low = 0, high = times.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time - TICK) low = middle + 1;
    else high = middle;
  }
  return low;
}

const followsBreak = (steps, step) => steps.status[step] >= DATA.after_a_gap || step === steps.resumes;

// A step lasts until the next, unless a gap or the end comes first.
function endOf(steps, step) {
  const { times } = steps;
  return step + 1 === times.length || followsBreak(steps, step + 1) ? times[step] + DATA.dt : times[step + 1];
}

// Divides the steps in view, and one more at each end, into columns. Returns each one's first step, and the end.
function columnsOf({ times }, [from, to], count) {
  const inner = Array.from({ length: count + 1 }, (_, n) => firstAt(times, from + ((to - from) * n) / count));
  return [...new Set([Math.max(inner[0] - 1, 0), ...inner, Math.min(inner.at(-1) + 1, times.length)])];
}

// Returns {x, y} with the least and the greatest value of each column, and null where the line must break.
function thinned(steps, values, view, count) {
  const edges = columnsOf(steps, view, count), x = [], y = [];
  const point = (step, value) => (x.push(steps.times[step]), y.push(value));
  edges.slice(1).forEach((end, column) => {
    const start = edges[column];
    let least = -1, most = -1;
    for (let step = start, low = Infinity, high = -Infinity; step < end; step++) {
      const value = values[step];
      if (value < low) (low = value), (least = step);
      if (value > high) (high = value), (most = step);
    }
    const found = [...new Set([least, most])].filter((step) => step >= 0).sort((a, b) => a - b);
    if (!found.length || followsBreak(steps, start)) point(start, null);
    for (const step of found) point(step, Math.min(values[step], Number.MAX_SAFE_INTEGER));
  });
  return { x, y };
}

// Returns the spans in view that are to be shaded, by STATUS_SHADES' names. Each is wide enough to see.
function spansOf(steps, [from, to], pixels) {
  const { times, status } = steps, pixel = (to - from) / pixels, gap = DATA.after_a_gap;
  const shades = DATA.statuses.map((name) => (name === "ok" ? null : name in STATUS_SHADES ? name : "unchecked"));
  const spans = { changed: [], unchecked: [], anomaly: [] };
  const shade = (name, start, end) => {
    // Seen from afar, the one step lost at each episode's start would grey out everything.
    if (!name || (name === "unchecked" && end - start < Math.min(pixel / 2, DATA.blind_seconds))) return;
    const last = spans[name].at(-1);
    end = Math.max(end, start + 2 * pixel);
    if (last && start - last[1] < pixel) last[1] = end;
    else spans[name].push([start, end]);
  };
  let name = null, since = from;
  const turn = (next, time) => {
    if (next !== name) shade(name, since, time), (name = next), (since = time);
  };
  const first = Math.max(firstAt(times, from) - 1, 0), end = Math.min(firstAt(times, to) + 1, times.length), { resumes } = steps;
  for (let step = first, before = -1; step < end; step++) {
    const code = status[step];
    if (code === before && code < gap && step !== resumes) continue;
    if (step > first && followsBreak(steps, step)) turn(step === resumes ? null : "unchecked", endOf(steps, step - 1));
    turn(shades[(before = code) % gap], times[step]);
  }
  turn(null, endOf(steps, end - 1));
  return spans;
}
