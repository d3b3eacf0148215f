// The heat map: each channel's share of the score, with the first to pass the alarm level on top.
const HEAT_BANDS = [
  [0, "#fbfaf5", "usual"],
  [0.75, "#fbdf9d", "raised"],
  [1, "#ee7f4f", "past the alarm level"],
  [3, "#c62828", "over 3 times it"],
  [10, "#641220", "over 10 times it"],
];
const HEAT_KEY = [...HEAT_BANDS.map(([, colour, words]) => [colour, words]), [STATUS_SHADES.unchecked, "not checked"]];
const HEAT_TOP = 20, CELL_PIXELS = 3;
const evidenceOf = (level) => (level ? 2 ** ((level - 1) / DATA.heat_unit) - 1 : null);

// Returns the cells' edges in time, and for each cell every channel's highest level.
function heatCells(steps, view, count) {
  const { heat, heatWidth, rows, times } = steps, width = rows.length, edges = columnsOf(steps, view, count), x = [], cells = [];
  edges.slice(1).forEach((end, column) => {
    const start = edges[column], peaks = new Uint8Array(width);
    if (column && followsBreak(steps, start)) x.push(Math.min(endOf(steps, start - 1), times[start])), cells.push(new Uint8Array(width));
    for (let bin = Math.floor(start / heatWidth); bin * heatWidth < end; bin++)
      for (let n = 0, at = bin * width; n < width; n++, at++) if (heat[at] > peaks[n]) peaks[n] = heat[at];
    x.push(times[start]);
    cells.push(peaks);
  });
  return { x: [...x, endOf(steps, edges.at(-1) - 1)], cells };
}

// Returns the channels in the order in which they pass the alarm level within a span, and then by their peaks.
// Of those that pass together, `suspects` come first.
function channelOrder(steps, [from, to], suspects = []) {
  const { heat, heatWidth, rows, times } = steps, width = rows.length, alarm = 1 + DATA.heat_unit;
  const start = firstAt(times, from), first = Math.floor(start / heatWidth), end = Math.ceil(firstAt(times, to) / heatWidth);
  const found = rows.map((channel, column) => {
    let peak = 0, passes = Infinity, height = 0;
    for (let bin = first, at = first * width + column; bin < end; bin++, at += width) {
      if (heat[at] <= peak) continue;
      if (peak < alarm && heat[at] >= alarm) (passes = times[Math.max(bin * heatWidth, start)]), (height = heat[at]);
      peak = heat[at];
    }
    const already = passes === times[start] && heat[(first - 1) * width + column] >= alarm;
    return { name: DATA.channels[channel], column, peak, passes, already, height: height || peak };
  });
  const place = ({ name }) => (suspects.includes(name) ? suspects.indexOf(name) : suspects.length);
  return found.sort((a, b) => (a.passes === b.passes ? place(a) - place(b) || b.height - a.height : a.passes - b.passes));
}

function drawHeat(element, steps, zoom, spans, channels, shapes = []) {
  const { view } = zoom, narrow = isNarrow(element), margin = timeMargin(element);
  const { x, cells } = heatCells(steps, view, Math.ceil(plotPixels(element) / CELL_PIXELS));
  const passing = [...channels.keys()].filter((row) => channels[row].passes < Infinity && !channels[row].already);
  const { rowPixels, ...rows } = namedRows(channels.map(({ name }) => name), narrow);
  const heatMap = {
    type: "heatmap", x, y: [...channels.keys()], z: channels.map(({ column }) => cells.map((cell) => evidenceOf(cell[column]))),
    text: channels.map(({ name }) => Array(cells.length).fill(plain(name))),
    zmin: 0, zmax: HEAT_TOP, showscale: false, hoverongaps: false,
    colorscale: HEAT_BANDS.flatMap(([low, colour], n) => [low, HEAT_BANDS[n + 1]?.[0] ?? HEAT_TOP].map((edge) => [edge / HEAT_TOP, colour])),
    hovertemplate: "%{text}<br>%{z:.1f} times the alarm level at %{x:.2f} s<extra></extra>",
  };
  const marks = {
    type: "scatter", mode: "markers", x: passing.map((row) => channels[row].passes), y: passing.map((row) => row + 0.25 * narrow), hoverinfo: "skip",
    marker: { symbol: "diamond", size: 8, color: COLOURS.ink, line: { color: "#fff", width: 1 } },
  };
  const leftOut = steps.resumes ? [[endOf(steps, steps.resumes - 1), steps.times[steps.resumes]]] : [];
  const cover = (list, colour) => ({ ...shadeShape(list, colour), layer: "above" });
  return drawChart(element, [heatMap, marks], {
    height: channels.length * rowPixels + margin.t + margin.b, margin, hovermode: "closest", plot_bgcolor: STATUS_SHADES.unchecked,
    xaxis: { ...timeAxis(view), showgrid: false },
    ...rows,
    shapes: [cover(spans.unchecked, STATUS_SHADES.unchecked), cover(leftOut, "#fff"), ...shapes],
  }, { onZoom: zoom.go });
}
