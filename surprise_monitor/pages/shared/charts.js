// Charts, on plotly.js. None takes the wheel or a swipe away from the page.
const COLOURS = Object.fromEntries(
  ["ink", "quiet", "rule", "line", "good", "warn", "bad"].map((name) => [
    name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim(),
  ]),
);
const STATUS_SHADES = { anomaly: "#f6c3c3", changed: "#e2d5f5", unchecked: "#c9cdd3" };
const NARROW_PIXELS = 640; // as in style.css
const PRINT_PIXELS = 680; // fits A4 and US letter inside their usual margins

// Plotly reads tags in every label, so each name from the data goes through this.
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// Keeps both ends, since names differ at either.
function shortened(text, most) {
  const head = Math.floor((most - 1) / 2);
  return text.length <= most ? text : `${text.slice(0, head)}…${text.slice(head + 1 - most)}`;
}

let printing = false;
const chartWidth = (element) => (printing ? PRINT_PIXELS : element.clientWidth);
const isNarrow = (element) => chartWidth(element) <= NARROW_PIXELS;

// Calls `redraw` when charts need another width: in a resized window, and for print.
function onNewWidth(redraw) {
  let width = document.body.clientWidth;
  addEventListener("resize", () => {
    if (!printing && width !== (width = document.body.clientWidth)) redraw();
  });
  addEventListener("beforeprint", () => ((printing = true), redraw()));
  addEventListener("afterprint", () => ((printing = false), redraw()));
}

const axis = (settings = {}) => ({
  gridcolor: "#0000000f", linecolor: "#98a2ae", showline: true, zeroline: false, fixedrange: true,
  ...settings, title: { text: settings.title ?? "", standoff: 6 },
});

// Draws a chart, or updates it. `layout` is plotly's, with each axis made by `axis`.
// With `onZoom`, a mouse can drag across a span: it gets [from, to], or null on a double click.
// `onClick` gets the place on the x axis.
function drawChart(element, traces, layout, { onZoom, onClick } = {}) {
  const drags = onZoom && matchMedia("(pointer: coarse)").matches === false;
  const drawn = Plotly.react(element, traces, {
    width: chartWidth(element), height: 200, margin: { l: 48, r: 10, t: 6, b: 40 },
    font: { family: "system-ui, sans-serif", size: 12, color: COLOURS.ink },
    paper_bgcolor: "#0000", plot_bgcolor: "#0000", showlegend: false,
    hovermode: "x", hoverlabel: { bgcolor: "#fff", font: { color: COLOURS.ink }, namelength: -1 },
    dragmode: drags ? "zoom" : false, yaxis: axis(),
    ...layout,
    xaxis: { ...(layout.xaxis ?? axis()), fixedrange: !drags },
  }, { displayModeBar: false, scrollZoom: false, doubleClick: false, showTips: false, showAxisDragHandles: false });
  for (const name of ["plotly_relayout", "plotly_doubleclick"]) element.removeAllListeners(name);
  // Plotly reports clicks on points alone, and no taps on a chart that lets swipes pass.
  element.onclick = ({ clientX }) => {
    const { left, width } = element.querySelector(".nsewdrag").getBoundingClientRect(), [from, to] = element.layout.xaxis.range;
    onClick?.(from + ((clientX - left) / width) * (to - from));
  };
  if (onZoom) {
    element.on("plotly_relayout", (change) => "xaxis.range[0]" in change && onZoom([change["xaxis.range[0]"], change["xaxis.range[1]"]]));
    element.on("plotly_doubleclick", () => onZoom(null));
  }
  return drawn;
}

// A null in `y` breaks the line.
const lineTrace = (x, y, colour, more = {}) => ({
  type: "scatter", mode: "lines", x, y, line: { color: colour, width: 1.4, simplify: false }, ...more,
});

// One shape for many [from, to] spans, as high as the chart.
const shadeShape = (spans, colour) => ({
  type: "path", path: spans.map(([from, to]) => `M${from},0V1H${to}V0Z`).join(""), yref: "paper",
  fillcolor: colour, line: { width: 0 }, layer: "below", visible: spans.length > 0,
});
const statusShapes = (spans) => Object.entries(spans).map(([name, list]) => shadeShape(list, STATUS_SHADES[name]));

const DASHED = (colour) => ({ type: "line", line: { color: colour, width: 1.2, dash: "dash" } });
const levelShape = (y, colour) => ({ ...DASHED(colour), xref: "paper", x0: 0, x1: 1, y0: y, y1: y });
const momentShape = (x, colour) => ({ ...DASHED(colour), yref: "paper", y0: 0, y1: 1, x0: x, x1: x });

// The score is drawn as log(1 + score), so that a fall at 100 leaves the alarm level at 1 readable.
const scoreHeight = (score) => (score === null || Number.isNaN(score) ? null : Math.log1p(Math.max(score, 0)));

// Returns {traces, layout} of the score against the alarm level. `spans` holds [from, to] lists by STATUS_SHADES' names.
function scoreChart(times, scores, spans, range, timeTitle) {
  const heights = Array.from(scores, scoreHeight), top = 1.15 * heights.reduce((a, b) => Math.max(a, b), scoreHeight(1.3));
  const marks = top < 2 ? [0, 0.5, 1, 2, 3, 5] : top < 6 ? [0, 1, 3, 10, 30, 100, 300] : [1, 100, 1e4, 1e6];
  return {
    traces: [lineTrace(times, heights, COLOURS.line, { customdata: scores, hovertemplate: "score %{customdata:.2f}<extra></extra>" })],
    layout: {
      xaxis: axis({ range, title: timeTitle, hoverformat: ".2f", exponentformat: "none" }),
      yaxis: axis({ range: [0, top], tickvals: marks.map(scoreHeight), ticktext: marks.map(String) }),
      shapes: [...statusShapes(spans), levelShape(scoreHeight(1), COLOURS.bad)],
      annotations: [{
        text: "alarm level", xref: "paper", x: 0, y: scoreHeight(1), xanchor: "left", yanchor: "bottom",
        showarrow: false, font: { color: COLOURS.bad },
      }],
    },
  };
}

// Returns {rowPixels, yaxis, annotations} for a chart with a row for each name, from the top down.
// A phone has no room beside the chart, so where it is `narrow` each name lies on the top half of its row.
function namedRows(names, narrow) {
  const [wanted, tallest, letters] = [narrow ? 28 : 18, 12000, 34], rowPixels = Math.min(wanted, tallest / names.length);
  const labels = rowPixels < wanted ? [] : names.map((name) => plain(shortened(name, letters)));
  return {
    rowPixels,
    yaxis: axis({
      range: [names.length - 0.5, -0.5], showgrid: false, ticks: "", tickfont: { size: 11 },
      tickvals: [...labels.keys()], ticktext: labels, showticklabels: !narrow,
    }),
    annotations: (narrow ? labels : []).map((text, row) => ({
      text, xref: "paper", x: 0, xanchor: "left", y: row - 0.5, yanchor: "top", showarrow: false,
      borderpad: 0, bgcolor: "#ffffffd9", font: { size: 10 },
    })),
  };
}

// Returns the bars of a trace's `error_x` or `error_y`, for readings with {value, low, high}.
const intervalBars = (readings, colour) => ({
  type: "data", symmetric: false, color: colour, thickness: 1.3, width: 0,
  array: readings.map(({ value, high }) => high - value), arrayminus: readings.map(({ value, low }) => value - low),
});
