// The span of time that a group of charts shows. It lives in the address, as "from_to" in seconds.
const FEWEST_STEPS = 10;

class Zoom {
  constructor(name, controls) {
    this.name = name;
    const button = (words, onclick) => add(controls, "button", words, { onclick });
    button("Zoom in", () => this.scale(1 / 3));
    button("Zoom out", () => this.scale(3));
    button("Earlier", () => this.shift(-0.5));
    button("Later", () => this.shift(0.5));
    button("Reset zoom", () => this.go(null));
  }

  static text = (span) => span.map((time) => +time.toFixed(4)).join("_");

  // `usual` is shown if the address has no span. The buttons zoom in on `focus`, while it is in view.
  read(whole, usual, focus) {
    Object.assign(this, { whole, usual, focus });
    return this.view;
  }

  get view() {
    const asked = (address.read()[this.name] ?? "").split("_").map(parseFloat);
    return this.within(asked.length === 2 && asked.every(Number.isFinite) && asked[0] < asked[1] ? asked : this.usual);
  }

  within([from, to]) {
    const [first, last] = this.whole, span = Math.min(Math.max(to - from, FEWEST_STEPS * DATA.dt), last - first);
    const start = Math.min(Math.max((from + to - span) / 2, first), last - span);
    return [start, start + span];
  }

  go = (span) => address.go({ [this.name]: span && Zoom.text(this.within(span)) });

  scale(factor) {
    const [from, to] = this.view, half = ((to - from) * factor) / 2;
    const centre = factor < 1 && this.focus >= from && this.focus <= to ? this.focus : (from + to) / 2;
    this.go([centre - half, centre + half]);
  }

  shift(share) {
    const [from, to] = this.view;
    this.go([from, to].map((time) => time + share * (to - from)));
  }
}

const TIME_TITLE = "Seconds from the recording's start";
const NAME_PIXELS = 220;
const timeAxis = (view) => axis({ range: [...view], title: TIME_TITLE, hoverformat: ".2f", exponentformat: "none" });

// Every chart over time has the same margins, so that their times line up.
const timeMargin = (element) => ({ l: isNarrow(element) ? 44 : NAME_PIXELS, r: 10, t: 6, b: 42 });
const plotPixels = (element) => Math.max(chartWidth(element) - timeMargin(element).l - timeMargin(element).r, 50);
