// Charts that share an axis, a zoom and a cursor. Only those in view load and draw.
import { stepLinks } from "../extensions.js";
import { embedded, numberParameter, parameter, remember } from "../lib/api.js";
import { painted } from "../lib/canvas.js";
import { choice } from "../lib/controls.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { clamp } from "../lib/numbers.js";
import { showMenu } from "../lib/tooltip.js";
import { Chart } from "./chart.js";
import { loadCurves } from "./curves.js";

function offerStepLinks({ run, step, event }) {
  const links = stepLinks.map((make) => make(run, step)).map(({ label, href }) => h("a", { href, role: "menuitem" }, label));
  showMenu(event, h(".muted", `Step ${count(step)}`), links);
}

export class Board {
  /**
   * `load(lines, view)` gives a curve for each line. `onStep({run, key, step, event})` follows a click on a chart.
   * `view` is where to start; with `shared`, it is kept in the address instead.
   */
  constructor({ load = loadCurves, onStep = embedded ? null : offerStepLinks, view = {}, shared = false } = {}) {
    Object.assign(this, { load, onStep, shared, charts: new Map(), visible: new Set(), marks: [], edition: 0 });
    this.view = { axis: "step", range: null, smoothing: 0.6, log: false, ...view, ...(shared && viewInAddress()) };
    this.resetButton = h("button", { hidden: !this.view.range, onclick: () => this.set({ range: null }) }, "Reset zoom");
    this.watcher = new IntersectionObserver((entries) => this.notice(entries), { rootMargin: "150px" });
  }

  /** A chart's element. Once it has left the document, the board forgets it. */
  chart(panel) {
    const chart = new Chart(this, panel);
    this.charts.set(chart.element, chart);
    this.watcher.observe(chart.element);
    painted(chart.plot, () => this.draw());
    return chart.element;
  }

  grid(panels) {
    return h(".charts", panels.map((panel) => this.chart(panel)));
  }

  controls({ timed = false } = {}) {
    const oninput = (event) => this.set({ smoothing: Number(event.target.value) });
    return h(".controls",
      timed && choice({ step: "Step", time: "Time" }, this.view.axis, (axis) => this.set({ axis, range: null })),
      choice({ linear: "Linear", log: "Log" }, this.view.log ? "log" : "linear", (scale) => this.set({ log: scale === "log" })),
      h("label", "Smoothing", h("input", { type: "range", min: 0, max: 0.99, step: 0.01, value: this.view.smoothing, oninput })),
      this.resetButton);
  }

  set(changes) {
    Object.assign(this.view, changes);
    const { axis, range, smoothing, log } = this.view;
    this.resetButton.hidden = !range;
    if (this.shared) remember({ axis: axis === "time" ? axis : null, from: range?.[0], to: range?.[1], smoothing, log: log ? 1 : null });
    this.draw();
    if ("range" in changes) return this.refresh();
  }

  /** Marks are {step, fromStep, time, label, color, run}. One with a run is drawn only on charts of that run. */
  setMarks(marks) {
    if (JSON.stringify(marks) === JSON.stringify(this.marks)) return;
    this.marks = marks;
    this.draw();
  }

  marksOn(lines) {
    const byTime = this.view.axis === "time", { steps, times } = lines[0].curve;
    const placeOf = (step) => (step == null || !byTime ? step : step < steps[0] ? null : times[steps.findIndex((each) => each >= step)]);
    const placed = this.marks.map((mark) => ({ ...mark, at: (byTime && mark.time) || placeOf(mark.step), from: placeOf(mark.fromStep) }));
    return placed.filter(({ at, run }) => at != null && (!run || lines.some((line) => line.run === run)));
  }

  /** For when there is new data. */
  refresh() {
    this.edition += 1;
    return this.loadVisible();
  }

  notice(entries) {
    for (const { target, isIntersecting } of entries) {
      const chart = this.charts.get(target);
      if (!chart) continue;
      this.visible[isIntersecting ? "add" : "delete"](chart);
      if (!isIntersecting) chart.rest();
    }
    this.draw();
    this.loadVisible();
  }

  async loadVisible() {
    for (const [element, chart] of this.charts) {
      if (element.isConnected) continue;
      this.watcher.unobserve(element);
      this.charts.delete(element);
      this.visible.delete(chart);
    }
    const edition = this.edition, stale = [...this.visible].filter((chart) => chart.edition !== edition);
    if (!stale.length) return;
    for (const chart of stale) chart.edition = edition;
    try {
      const curves = await this.load(stale.flatMap((chart) => chart.lines), this.view);
      for (const chart of stale) {
        const own = curves.splice(0, chart.lines.length);
        if (chart.edition === edition) chart.curves = own;
      }
    } catch (error) {
      for (const chart of stale) chart.edition = null;
      throw error;
    }
    this.draw();
  }

  draw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      const ready = [...this.visible].filter((chart) => chart.curves && chart.plot.clientWidth);
      const range = this.view.range ?? extentOf([...this.charts.values()].filter((chart) => chart.curves && (chart.edition === this.edition || ready.includes(chart))));
      for (const chart of ready) chart.draw(range);
    });
  }

  pointAt(place) {
    for (const chart of this.visible) chart.showCursor(place);
  }
}

function extentOf(charts) {
  const ends = charts.flatMap((chart) => chart.curves.map((curve) => chart.placesOf(curve)).filter((xs) => xs.length).flatMap((xs) => [xs[0], xs.at(-1)]));
  const [low, high] = ends.length ? [Math.min(...ends), Math.max(...ends)] : [0, 1];
  return high > low ? [low, high] : [low - 1, high + 1];
}

function viewInAddress() {
  const [low, high, smoothing] = ["from", "to", "smoothing"].map(numberParameter);
  return {
    ...(parameter("axis") === "time" && { axis: "time" }),
    ...(low !== null && high > low && { range: [low, high] }),
    ...(smoothing !== null && { smoothing: clamp(smoothing, 0, 0.99) }),
    ...(parameter("log") && { log: true }),
  };
}
