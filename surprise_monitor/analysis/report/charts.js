"use strict";
// Drawing. Each column of pixels shows the extremes of its steps, so no peak is thinned away.
const LEFT = 230, RIGHT = 12, AXIS = 22, ROW = 13;
const BLUE = "#1f5fa8", INK = "#1c2430", GAP = "#c9cdd3";
const SHADES = { anomaly: "#f3b6b6", stale: "#f7dfa6", invalid: "#f7dfa6", paused: "#cfe0f5", changed: "#e9e0f5", skipped: GAP };

function surface(canvas, height) {
  const width = canvas.clientWidth, scale = window.devicePixelRatio;
  canvas.style.height = `${height}px`;
  Object.assign(canvas, { width: width * scale, height: height * scale });
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  return { pen, height, columns: Math.max(Math.floor(width - LEFT - RIGHT), 50) };
}

function ticks(low, high, count) {
  const rough = (high - low) / count, unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((size) => size * unit >= rough), found = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) found.push(+(n * step).toPrecision(12));
  return found;
}

function write(pen, text, x, y, align, widest) {
  Object.assign(pen, { fillStyle: INK, textAlign: align });
  pen.fillText(text, x, y, widest);
}

// Draws the axes, and returns the functions from time and value to pixels.
function frame({ pen, height, columns }, title, [from, to], low, high) {
  const margin = (high - low || 1) * 0.06, bottom = height - AXIS;
  [low, high] = [low - margin, high + margin];
  const x = (time) => LEFT + ((time - from) / (to - from)) * columns;
  const y = (value) => 4 + ((high - value) / (high - low)) * (bottom - 4);
  for (const value of ticks(low, high, 5)) {
    write(pen, value, LEFT - 6, y(value), "right");
    pen.fillStyle = "#0000000f";
    pen.fillRect(LEFT, y(value), columns, 1);
  }
  for (const time of ticks(from, to, columns / 110)) write(pen, `${time} s`, x(time), bottom + 11, "center");
  write(pen, title, 0, bottom / 2, "left", LEFT - 55);
  pen.strokeStyle = "#98a2ae";
  pen.strokeRect(LEFT, 4, columns, bottom - 4);
  pen.beginPath();
  pen.rect(LEFT, 4, columns, bottom - 4);
  pen.clip();
  return { x, y };
}

function firstAt(times, time) {
  let low = 0, high = times.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Returns the first step of each column of pixels, and of the one after the last.
function edgesOf(times, [from, to], columns) {
  return Array.from({ length: columns + 1 }, (_, n) => firstAt(times, from + ((to - from) * n) / columns));
}

// Returns each column's shade. A column that lies between two steps belongs to the earlier, or to a gap.
function shadesOf(run, view, edges, dt, statuses) {
  const seconds = (view[1] - view[0]) / (edges.length - 1), times = run.times;
  const order = ["anomaly", "stale", "invalid", "paused", "changed"].map((name) => statuses.indexOf(name));
  return edges.slice(1).map((end, column) => {
    const start = edges[column], time = view[0] + column * seconds;
    if (start === end && (start === 0 || time - times[start - 1] > 1.5 * dt)) return start > 0 && start < times.length ? GAP : null;
    let seen = 0;
    for (let step = Math.min(start, end - 1); step < end; step++) seen |= 1 << run.status[step];
    const status = [...order, statuses.indexOf("skipped")].find((code) => (seen >> code) & 1);
    return SHADES[statuses[status]];
  });
}

function drawSeries(canvas, title, run, values, view, shades, level) {
  const sheet = surface(canvas, 170), { pen, columns } = sheet, edges = edgesOf(run.times, view, columns);
  let low = level ? 0 : Infinity, high = level || -Infinity;
  const extremes = edges.slice(1).map((end, column) => {
    let least = Infinity, most = -Infinity;
    for (let step = edges[column]; step < end; step++) {
      if (values[step] < least) least = values[step];
      if (values[step] > most) most = values[step];
    }
    [low, high] = [Math.min(low, least), Math.max(high, most)];
    return [least, most];
  });
  canvas.dataset.peak = high;
  shades.forEach((shade, column) => {
    pen.fillStyle = shade || "transparent";
    // An anomaly of one column would be too thin to notice.
    pen.fillRect(LEFT + column, 4, shade === SHADES.anomaly && !shades[column + 1] ? 2 : 1, 170 - AXIS - 4);
  });
  if (!(low <= high)) [low, high] = [0, 1];
  const { y } = frame(sheet, title, view, low, high);
  if (level) dashed(pen, LEFT, y(level), LEFT + columns, y(level));
  pen.beginPath();
  let joined = false;
  extremes.forEach(([least, most], column) => {
    if (least > most) return (joined &&= edges[column] === edges[column + 1] && shades[column] !== GAP);
    pen[joined ? "lineTo" : "moveTo"](LEFT + column + 0.5, y(least) + 0.3);
    pen.lineTo(LEFT + column + 0.5, y(most) - 0.3);
    joined = true;
  });
  Object.assign(pen, { strokeStyle: BLUE, lineJoin: "round" });
  pen.stroke();
}

function dashed(pen, fromX, fromY, toX, toY) {
  pen.beginPath();
  pen.setLineDash([5, 4]);
  pen.moveTo(fromX, fromY);
  pen.lineTo(toX, toY);
  pen.strokeStyle = "#c62828";
  pen.stroke();
  pen.setLineDash([]);
}

function drawHeat(canvas, run, view, shades, channels, unit) {
  const count = channels.length, row = Math.max(Math.min(ROW, Math.floor(6000 / count)), 1);
  const { pen, columns } = surface(canvas, count * row + 2), edges = edgesOf(run.times, view, columns);
  const image = new ImageData(columns, count), peaks = new Uint8Array(count);
  for (let column = 0; column < columns; column++) {
    const end = edges[column + 1], start = Math.min(edges[column], end - 1);
    const empty = start < 0 || (start < edges[column] && (shades[column] === GAP || end === run.times.length));
    peaks.fill(0);
    for (let bin = Math.floor(start / run.heat_width); !empty && bin * run.heat_width < end; bin++)
      for (let n = 0; n < count; n++) peaks[n] = Math.max(peaks[n], run.heat[bin * count + n]);
    peaks.forEach((peak, n) => {
      const warm = Math.min(peak / unit, 1) ** 4, dark = Math.max(peak / unit - 1, 0) / 1.7;
      const colour = empty ? [201, 205, 211] : [252 - 40 * warm - 75 * dark, 250 - 200 * warm - 30 * dark, 245 - 215 * warm];
      image.data.set([...colour, 255], 4 * (n * columns + column));
    });
  }
  const picture = new OffscreenCanvas(columns, count);
  picture.getContext("2d").putImageData(image, 0, 0);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(picture, LEFT, 0, columns, count * row);
  if (row === ROW) channels.forEach((name, n) => write(pen, name, LEFT - 6, (n + 0.5) * row, "right", LEFT - 8));
  return row;
}

function drawSuspect(canvas, times, { name, observed, predicted, band }, alarm, height) {
  const sheet = surface(canvas, height), { pen } = sheet;
  const known = [...observed, ...predicted].filter((value) => value !== null);
  const { x, y } = frame(sheet, name, [times[0], times.at(-1) + 1e-6], Math.min(...known), Math.max(...known));
  pen.fillStyle = "#1f5fa840";
  predicted.forEach((centre, n) => {
    if (centre === null || !n || predicted[n - 1] === null) return;
    pen.beginPath();
    for (const [step, side] of [[n - 1, 1], [n, 1], [n, -1], [n - 1, -1]]) pen.lineTo(x(times[step]), y(predicted[step] + side * band[step]));
    pen.fill();
  });
  for (const [values, colour] of [[predicted, BLUE], [observed, INK]]) {
    pen.beginPath();
    values.forEach((value, n) => value === null || pen[predicted[n] === null || values[n - 1] === null ? "moveTo" : "lineTo"](x(times[n]), y(value)));
    pen.strokeStyle = colour;
    pen.stroke();
  }
  dashed(pen, x(alarm), 0, x(alarm), sheet.height);
}
