// The chosen incident: its facts, which channel went first, and each suspect against its forecast.
const BAND_COLOUR = "#1f5fa833", NAMED_IN_ORDER = 4;
const incidentZoom = new Zoom("detail", byId("incident-zoom"));
const peakButton = add(byId("incident-zoom"), "button", "Go to the peak");
const incidentAddress = ({ number }) => address.with({ run: shown.run.index, incident: number, detail: null, at: null });
const seconds = (time) => `${time.toFixed(2)} s`;

async function unpackDetail(packed) {
  const [steps, curves] = await Promise.all([unpackSteps(packed), unpack(packed.curves, Float32Array)]);
  return { ...steps, curves };
}

function describeIncident({ run, incident }) {
  const { number, words, rise, start, end, lasted, peak, peak_at, date, channels, step } = incident;
  const blind = end - start - lasted;
  byId("incident-title").textContent = `Incident ${number}: ${words}`;
  byId("incident-facts").textContent = [
    rise < start ? `The score began to rise at ${seconds(rise)}.` : "",
    `The incident began at ${seconds(start)} (${date ? `${dateOf(date)}, ` : ""}step ${step}) and lasted ${duration(lasted)}` +
      (blind > Math.max(FEWEST_STEPS * DATA.dt, 0.01 * lasted) ? `, not counting ${duration(blind)} that went unchecked.` : "."),
    `The score peaked at ${peak.toFixed(1)}, at ${seconds(peak_at)}.`,
    channels.length ? `Suspects, likeliest first: ${channels.join(", ")}.` : "",
  ].join(" ");
  byId("no-plots").textContent = `Only a recording's ${DATA.most_detailed} worst incidents have plots. ` +
    `For this one, make a report of ${run.name} with --start ${Math.max(Math.floor(start - 60), 0)} --end ${Math.ceil(end + 5)}.`;
  byId("locate").onclick = () => {
    const margin = Math.max(5, (end - rise) / 10);
    timelineZoom.go([rise - margin, end + margin]);
    byId("timeline").scrollIntoView();
  };
}

function orderInWords(order) {
  const fresh = order.filter(({ passes, already }) => passes < Infinity && !already).slice(0, NAMED_IN_ORDER);
  const already = order.filter((channel) => channel.already).map(({ name }) => name);
  const parts = [...new Set(fresh.map(({ passes }) => passes))].map((time, n) => {
    const names = fresh.filter(({ passes }) => passes === time).map(({ name }) => name).join(", ");
    return `${n ? `${+(time - fresh[0].passes).toFixed(3)} s later` : `First past the alarm level, at ${seconds(time)}`}: ${names}`;
  });
  const before = already.length ? `Already past the alarm level: ${already.join(", ")}. ` : "";
  return before + (parts.length ? `${parts.join(". Then, ")}.` : "No channel with a forecast newly passed the alarm level.");
}

function drawIncident({ incident, detail: steps }) {
  const { whole, resumes, times } = steps, head = [whole[0], resumes ? endOf(steps, resumes - 1) : whole[1]];
  const view = incidentZoom.read(whole, head, incident.start), element = byId("incident-score");
  peakButton.hidden = byId("left-out").hidden = !resumes;
  if (resumes) {
    peakButton.onclick = () => incidentZoom.go([times[resumes], whole[1]]);
    byId("left-out").textContent = `This incident is long, so its plots cover its start and its peak. ` +
      `The timeline has the part between, from ${seconds(head[1])} to ${seconds(times[resumes])}.`;
  }
  const spans = spansOf(steps, view, plotPixels(element)), begins = momentShape(incident.start, COLOURS.ink);
  const order = channelOrder(steps, [incident.start, Math.min(incident.end, head[1])], incident.channels);
  byId("order").textContent = orderInWords(order);
  const box = byId("suspects");
  while (box.children.length > incident.channels.length) Plotly.purge(box.lastChild.lastChild), box.lastChild.remove();
  return Promise.all([
    drawScore(element, steps, incidentZoom, spans, { shapes: [begins], height: 150 }),
    drawHeat(byId("incident-heat"), steps, incidentZoom, spans, order),
    ...incident.channels.map((name, n) => {
      const curves = [0, 1, 2].map((k) => steps.curves.subarray((3 * n + k) * times.length, (3 * n + k + 1) * times.length));
      const shapes = [shadeShape(spans.unchecked, STATUS_SHADES.unchecked), begins];
      return drawSuspect(box.children[n] ?? addSuspect(box), name, steps, curves, shapes);
    }),
  ]);
}

function addSuspect(box) {
  const part = add(box, "div", "", { className: "suspect" });
  add(part, "h3");
  add(part, "div", "", { className: "key" });
  add(part, "div", "", { className: "chart", role: "img" });
  return part;
}

// One closed outline for each unbroken stretch.
function bandTrace(x, low, high, yaxis) {
  const outline = { x: [], y: [] };
  for (let start = 0, end = 0; start < x.length; start = ++end) {
    while (end < x.length && low[end] !== null) end++;
    outline.x = outline.x.concat(x.slice(start, end), x.slice(start, end).reverse(), [null]);
    outline.y = outline.y.concat(high.slice(start, end), low.slice(start, end).reverse(), [null]);
  }
  return { type: "scatter", mode: "none", fill: "toself", fillcolor: BAND_COLOUR, hoverinfo: "skip", yaxis, ...outline };
}

function drawSuspect(part, name, steps, [measured, expected, band], shapes) {
  const [heading, key, element] = part.children, { view } = incidentZoom, forecast = expected.some(Number.isFinite);
  const edges = columnsOf(steps, view, 1), inView = [];
  for (let step = edges[0]; step < edges.at(-1); step++) inView.push(...(followsBreak(steps, step) ? [null, step] : [step]));
  const x = inView.map((step, n) => steps.times[step ?? inView[n + 1]]);
  const curve = (of) => inView.map((step) => (step !== null && Number.isFinite(of(step)) ? of(step) : null));
  const line = (of, colour, words, yaxis) => lineTrace(x, curve(of), colour, { yaxis, hovertemplate: `${words} %{y:.4g}<extra></extra>` });
  const traces = [line((n) => measured[n], COLOURS.ink, "measured", "y")];
  const layout = { height: 170, margin: timeMargin(element), xaxis: timeAxis(view), shapes };
  const titled = (title, domain) => axis({ title: isNarrow(element) ? "" : title, domain, nticks: 5 });
  if (forecast) {
    traces.unshift(
      bandTrace(x, curve((n) => expected[n] - band[n]), curve((n) => expected[n] + band[n]), "y"),
      line((n) => expected[n], COLOURS.line, "expected", "y"),
    );
    traces.push(
      bandTrace(x, curve((n) => (Number.isFinite(expected[n]) ? -band[n] : NaN)), curve((n) => band[n]), "y2"),
      line((n) => measured[n] - expected[n], COLOURS.warn, "difference", "y2"),
    );
    Object.assign(layout, { height: 290, yaxis: titled("Value", [0.45, 1]), yaxis2: titled("Difference", [0, 0.39]), hoversubplots: "axis" });
    layout.xaxis.anchor = "y2";
  }
  heading.textContent = element.ariaLabel = name + (DATA.by_their_change.includes(name) ? ", as its change in each step" : "");
  showKey(key, !forecast ? [[COLOURS.ink, "measured (the model has no forecast here)"]] : [
    [COLOURS.ink, "measured"], [COLOURS.line, "expected of the trained robot"],
    [COLOURS.warn, "difference: measured minus expected"], [BAND_COLOUR, "the model's own uncertainty"],
  ]);
  return drawChart(element, traces, layout, { onZoom: incidentZoom.go });
}

showKey(byId("incident-heat-key"), HEAT_KEY);
