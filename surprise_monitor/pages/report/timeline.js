// A whole run's charts: the score with its incidents, the surprise, and the heat map.
const EARLIEST_ROWS = 3, USUAL_ROWS = 12, REACH_PIXELS = 14;
const timelineZoom = new Zoom("time", byId("timeline-zoom"));

const SHADE_KEY = [
  [STATUS_SHADES.anomaly, "alarm ringing"],
  [STATUS_SHADES.changed, "robot differs from training"],
  [STATUS_SHADES.unchecked, "not checked"],
];
const LIVE_KEY = [[COLOURS.line, "scored from this capture alone"], [COLOURS.warn, "as the live monitor scored it"]];

function drawScore(element, steps, zoom, spans, { traces = [], shapes = [], height, onClick }) {
  const { view } = zoom, { x, y } = thinned(steps, steps.score, view, plotPixels(element));
  const chart = scoreChart(x, y, spans, [...view], TIME_TITLE);
  if (steps.live) {
    const live = thinned(steps, steps.live, view, plotPixels(element)), own = scoreChart(live.x, live.y, {}, view, "");
    if (own.layout.yaxis.range[1] > chart.layout.yaxis.range[1]) chart.layout.yaxis = own.layout.yaxis;
    chart.traces.push({ ...own.traces[0], line: { color: COLOURS.warn, width: 1.4 }, hovertemplate: "live %{customdata:.2f}<extra></extra>" });
  }
  const layout = { ...chart.layout, height, margin: timeMargin(element), shapes: [...chart.layout.shapes, ...shapes] };
  return drawChart(element, [...chart.traces, ...traces], layout, { onZoom: zoom.go, onClick });
}

// Of incidents too close to tell apart, only the highest is marked.
function markedIncidents(incidents, chosen, [from, to], pixels) {
  const marked = new Map();
  for (const incident of incidents.filter(({ peak_at }) => peak_at >= from && peak_at <= to)) {
    const place = Math.floor(((incident.peak_at - from) / (to - from)) * (pixels / 4));
    if (!(marked.get(place)?.peak >= incident.peak)) marked.set(place, incident);
    if (incident === chosen) marked.set("chosen", incident);
  }
  return [...marked.values()];
}

// Keeps the earliest channels, the highest incidents' first suspects, and then the hottest.
function standingOut(order, incidents) {
  const highest = (list) => [...list].sort((a, b) => b.peak - a.peak);
  const suspects = highest(incidents).flatMap(({ channels }) => order.filter(({ name }) => name === channels[0]));
  const kept = [...new Set([...order.slice(0, EARLIEST_ROWS), ...suspects, ...highest(order)])].slice(0, USUAL_ROWS);
  return order.filter((channel) => kept.includes(channel));
}

// Choosing an incident changes the score's chart alone.
function drawTimeline({ run, steps, surprise, incident, asked }, scoreAlone = false) {
  const view = timelineZoom.read(steps.whole, steps.whole, incident?.start), pixels = plotPixels(byId("score"));
  const spans = spansOf(steps, view, pixels), marked = markedIncidents(run.incidents, incident, view, pixels);
  const triangles = {
    type: "scatter", mode: "markers", x: marked.map(({ peak_at }) => peak_at), y: marked.map(({ peak }) => scoreHeight(peak)),
    text: marked.map(({ number, words }) => plain(`Incident ${number}: ${shortened(words, 60)}`)), hovertemplate: "%{text}<extra></extra>",
    marker: {
      symbol: "triangle-down", opacity: 1, size: marked.map((one) => (one === incident ? 16 : 10)),
      color: marked.map((one) => (one === incident ? COLOURS.ink : COLOURS.bad)),
    },
  };
  const onClick = (time) => {
    const reach = (REACH_PIXELS * (view[1] - view[0])) / pixels, away = ({ peak_at }) => Math.abs(peak_at - time);
    const [triangle] = marked.filter((one) => away(one) <= reach).sort((a, b) => away(a) - away(b));
    const found = triangle ?? incidentNear(run, time, reach);
    if (found) location.assign(incidentAddress(found));
  };
  showKey(byId("score-key"), [...(steps.live ? LIVE_KEY : []), ...SHADE_KEY]);
  const shapes = [shadeShape(run.live_alarms, STATUS_SHADES.anomaly)];
  const drawn = [drawScore(byId("score"), steps, timelineZoom, spans, { traces: [triangles], shapes, height: 220, onClick })];
  if (scoreAlone) return drawn[0];
  byId("surprise-part").hidden = !surprise;
  if (surprise) drawn.push(drawSurprise(byId("surprise"), thinned(steps, surprise, view, pixels), spans));

  const order = channelOrder(steps, view), channels = asked.channels ? order : standingOut(order, marked);
  byId("heat-caption").textContent =
    (channels.length < order.length ? `The ${channels.length} of ${order.length} channels that stand out most in this span. ` : "") +
    "They are in the order in which they passed the alarm level, at the diamonds." +
    (steps.heatWidth > 1 ? ` Here that is known to ${duration(steps.heatWidth * DATA.dt)}; an incident's own map has every step.` : "");
  return Promise.all([...drawn, drawHeat(byId("heat"), steps, timelineZoom, spans, channels)]);
}

function drawSurprise(element, { x, y }, spans) {
  return drawChart(element, [lineTrace(x, y, COLOURS.line, { hovertemplate: "%{y:.1f} nats<extra></extra>" })], {
    height: 170, margin: timeMargin(element), xaxis: timeAxis(timelineZoom.view), shapes: statusShapes(spans),
  }, { onZoom: timelineZoom.go });
}

function incidentNear({ incidents }, time, reach = Infinity) {
  const away = ({ start, end }) => Math.max(start - time, time - end + TICK, 0);
  return incidents.filter((one) => away(one) <= reach).sort((a, b) => away(a) - away(b))[0];
}

showKey(byId("heat-key"), HEAT_KEY);
