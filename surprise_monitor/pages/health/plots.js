// The charts: one subject over the recordings, all parts over them, and one recording's readings.
const FAINT = "#c3cad3", EARLIER = "#8b95a1", PANEL_LETTERS = 27, NAME_PIXELS = 190, TICK_PIXELS = 120;
// A cell is coloured by how far its reading stands out, and by which way.
const OVERVIEW_BANDS = [
  ["#1f5fa8", "stands out, lower"], ["#c5daf2", "somewhat lower"], ["#fbfaf5", "usual"],
  ["#f8d3b5", "somewhat higher"], ["#c2410c", "stands out, higher"], [STATUS_SHADES.unchecked, "cannot tell"],
];
const SOMEWHAT = 0.6;
const colourOf = (reading) => (standsOut(reading) ? COLOURS.bad : COLOURS.line);
const hoverText = (title, reading) => [shortened(title, 50), readingText(reading)].map(plain).join("<br>");
const sourceMargin = (element) => ({ l: isNarrow(element) ? 56 : NAME_PIXELS, r: 10, t: 6, b: 44 });

// Recordings are evenly spaced, since several may share a day and others lie weeks apart.
function sourceAxis(element) {
  const room = Math.max(Math.floor((chartWidth(element) - sourceMargin(element).l) / TICK_PIXELS), 2);
  const every = Math.ceil(SOURCES.length / room), marked = SOURCES.filter(({ index }) => index % every === every >> 1);
  const label = ({ name, start }) => (start ? dateOf(start).slice(0, 10) : plain(shortened(name.split("/").at(-1), 14)));
  return axis({
    range: [-0.5, SOURCES.length - 0.5], title: "Recordings, in time order", showgrid: false, tickangle: 0,
    tickvals: marked.map(({ index }) => index), ticktext: marked.map(label),
  });
}

// An interval's open end is not drawn. The table shows it as "?".
const bars = (readings, colour) => intervalBars(readings.map(({ value, low, high }) => ({ value, low: low ?? value, high: high ?? value })), colour);

function drawHistory(element, { robot, subject, source }, onClick) {
  const series = (of) => SOURCES.map((one) => readingOf(one, robot, of)), own = series(subject), places = [...SOURCES.keys()];
  const others = SUBJECTS.filter(({ part, quantity, unit }) => quantity === subject.quantity && unit === subject.unit && part !== subject.part);
  const told = places.filter((n) => isTold(own[n])), untold = places.filter((n) => !isTold(own[n]));
  const valuesOf = (readings) => readings.map((reading) => reading?.value ?? null);
  const traces = [
    lineTrace(others.flatMap(() => [...places, null]), others.flatMap((other) => [...valuesOf(series(other)), null]), FAINT, {
      hoverinfo: "skip", opacity: 0.6,
    }),
    lineTrace(told, told.map((n) => own[n].value), COLOURS.line, {
      mode: "lines+markers", error_y: bars(told.map((n) => own[n]), "#1f5fa880"),
      marker: { size: SOURCES.length > 100 ? 4 : 7, color: told.map((n) => colourOf(own[n])) },
      text: told.map((n) => hoverText(sourceText(SOURCES[n]), own[n])), hovertemplate: "%{text}<extra></extra>",
    }),
    {
      type: "scatter", mode: "markers", x: untold, y: untold.map(() => 0.03), yaxis: "y2", marker: { symbol: "x", size: 7, color: COLOURS.warn },
      text: untold.map((n) => hoverText(sourceText(SOURCES[n]), own[n])), hovertemplate: "%{text}<extra></extra>",
    },
  ];
  return drawChart(element, traces, {
    height: 300, margin: sourceMargin(element), hovermode: "closest", hoverdistance: -1, xaxis: sourceAxis(element),
    yaxis: axis({ title: plain(quantityTitle(subject)), exponentformat: "none", autorangeoptions: { include: subject.usual } }),
    yaxis2: axis({ overlaying: "y", range: [0, 1], visible: false }),
    shapes: [levelShape(subject.usual, COLOURS.ink), momentShape(source.index, COLOURS.warn)],
  }, { onClick });
}

const quantityTitle = ({ quantity, unit }) => capitalised(quantity) + (unit ? ` (${unit})` : "");

function bandOf(reading) {
  if (!isTold(reading)) return OVERVIEW_BANDS.length - 1;
  return 2 + Math.sign(reading.value - reading.usual) * (standsOut(reading) + (reading.rank >= SOMEWHAT));
}

function drawOverview(element, { robot, subject, source }, onClick) {
  const subjects = SUBJECTS.filter(({ quantity }) => quantity === subject.quantity), margin = sourceMargin(element);
  const cells = subjects.map((row) => SOURCES.map((one) => readingOf(one, robot, row))), count = OVERVIEW_BANDS.length;
  const { rowPixels, ...rows } = namedRows(subjects.map(({ part }) => part), isNarrow(element));
  return drawChart(element, [{
    type: "heatmap", z: cells.map((row) => row.map(bandOf)), zmin: -0.5, zmax: count - 0.5, showscale: false,
    colorscale: OVERVIEW_BANDS.flatMap(([colour], n) => [[n / count, colour], [(n + 1) / count, colour]]),
    text: cells.map((row, n) => row.map((reading, k) => hoverText(`${subjects[n].part}, recording ${k + 1}`, reading))),
    hovertemplate: "%{text}<extra></extra>",
  }], {
    height: subjects.length * rowPixels + margin.t + margin.b, margin, hovermode: "closest", xaxis: sourceAxis(element), ...rows,
    shapes: [momentShape(source.index, COLOURS.warn)],
  }, { onClick });
}

// One panel for each quantity and unit.
function drawPanels(box, { robot, source, other }) {
  const groups = new Map();
  for (const reading of readingsOf(source, robot)) groups.set(quantityTitle(reading), [...(groups.get(quantityTitle(reading)) ?? []), reading]);
  const panels = [...groups].sort(([, a], [, b]) => b.length - a.length);
  while (box.children.length > panels.length) Plotly.purge(box.lastChild.lastChild), box.lastChild.remove();
  while (box.children.length < panels.length) {
    const panel = add(box, "div");
    add(panel, "h3");
    add(panel, "div", "", { className: "chart", role: "img" });
  }
  return Promise.all(panels.map(([title, readings], n) => {
    const [heading, element] = box.children[n].children;
    heading.textContent = element.ariaLabel = title;
    return drawPanel(element, readings, other ? readings.map((reading) => readingOf(other, robot, reading)) : []);
  }));
}

function drawPanel(element, readings, earlier) {
  const dots = (list, wanted, colour, shift) => {
    const rows = [...list.keys()].filter((row) => isTold(list[row]) && wanted(list[row])), kept = rows.map((row) => list[row]);
    return {
      type: "scatter", mode: "markers", x: kept.map(({ value }) => value), y: rows.map((row) => row + shift),
      error_x: bars(kept, colour), marker: { color: colour, size: 7, symbol: list === earlier ? "circle-open" : "circle" },
      text: kept.map((reading) => hoverText(reading.part, reading)), hovertemplate: "%{text}<extra></extra>",
    };
  };
  const shift = earlier.length ? 0.18 : 0, [{ usual }] = readings, names = readings.map(({ part }) => shortened(part, PANEL_LETTERS));
  const { rowPixels, yaxis } = namedRows(names, false);
  const margin = { l: Math.min(14 + 6.2 * Math.max(...names.map(({ length }) => length)), NAME_PIXELS), r: 14, t: 4, b: 26 };
  return drawChart(element, [
    dots(earlier, () => true, EARLIER, -shift),
    dots(readings, (reading) => !standsOut(reading), COLOURS.line, shift),
    dots(readings, standsOut, COLOURS.bad, shift),
  ], {
    height: readings.length * rowPixels + margin.t + margin.b, margin, hovermode: "closest",
    xaxis: axis({ exponentformat: "none", nticks: 5, tickangle: 0, showticklabels: [...readings, ...earlier].some(isTold), autorangeoptions: { include: usual } }),
    yaxis: { ...yaxis, showgrid: true },
    shapes: [momentShape(usual, COLOURS.ink)],
    annotations: [...readings.keys()].filter((row) => !isTold(readings[row])).map((row) => ({
      text: "cannot tell", xref: "paper", x: 0, xanchor: "left", y: row, showarrow: false, font: { size: 11, color: COLOURS.warn },
    })),
  });
}
