// One chart on a board: its card, and what the pointer does on it.
import { colorOf } from "../lib/canvas.js";
import { fill, h, swatch } from "../lib/dom.js";
import { count, moment, number } from "../lib/format.js";
import { hideTooltip, showTooltip } from "../lib/tooltip.js";
import { drawChart, smoothed } from "./draw.js";

const DRAG_PIXELS = 5;

export class Chart {
  /** `panel` is {title, help, unit, lines: [{run, key, label, color}]}. */
  constructor(board, panel) {
    this.board = board;
    this.lines = panel.lines.map((line, index) => ({ color: colorOf(index), label: line.key, ...line }));
    this.curves = null;
    this.canvas = h("canvas", { role: "img", "aria-label": `Chart of ${panel.title}` });
    this.cursor = h(".cursor", { hidden: true });
    this.selection = h(".selection", { hidden: true });
    this.latest = h("span.latest");
    this.plot = h(".plot", this.canvas, this.cursor, this.selection);
    const named = this.lines.length > 1 || this.lines[0].label !== panel.title;
    const legend = named && this.lines.map(({ color, label }) => h("span", { title: label }, this.lines.length > 1 && swatch(color), label));
    const enlarge = h("button.quiet", { "aria-label": "Enlarge", onclick: () => this.element.classList.toggle("large") }, "⤢");
    const title = h("h3", { title: panel.help ?? panel.title }, panel.title, panel.unit && h("span.unit", panel.unit));
    this.element = h("figure.card.chart", h("figcaption", title, enlarge, this.latest), this.plot, named && h(".legend", legend));
    this.plot.addEventListener("pointermove", (event) => this.point(event));
    this.plot.addEventListener("pointerleave", () => (hideTooltip(), board.pointAt(null)));
    this.plot.addEventListener("pointerdown", (event) => this.press(event));
    this.plot.addEventListener("pointerup", (event) => this.release(event));
    this.plot.addEventListener("dblclick", () => board.set({ range: null }));
  }

  placesOf(curve) {
    return this.board.view.axis === "time" ? curve.times : curve.steps;
  }

  draw(range) {
    const { axis, log, smoothing } = this.board.view;
    this.drawn = this.curves.map((curve, index) => {
      const smooth = smoothing && curve.values.length > 30 ? smoothed(curve.means ?? curve.values, smoothing) : null;
      return { ...this.lines[index], curve, smooth, xs: this.placesOf(curve) };
    });
    this.marks = this.board.marksOn(this.drawn);
    this.scales = drawChart(this.canvas, this.plot.clientWidth, this.plot.clientHeight, { lines: this.drawn, range, axis, log, marks: this.marks });
    const [only, other] = this.curves;
    fill(this.latest, !other && !this.board.view.range && only.values.length > 0 && number(valueOf(only, only.values.length - 1)));
    this.element.dataset.points = this.curves.reduce((sum, curve) => sum + curve.values.length, 0);
  }

  /** A canvas out of view gives its memory back. */
  rest() {
    this.canvas.width = this.canvas.height = 0;
    this.scales = null;
  }

  showCursor(place) {
    const pixel = place === null || !this.scales ? -1 : this.scales.x(place);
    this.cursor.hidden = !(pixel >= this.scales?.left && pixel <= this.scales.right + 1);
    this.cursor.style.left = `${pixel}px`;
  }

  pixelOf(event) {
    return Math.max(this.scales.left, Math.min(this.scales.right, event.clientX - this.plot.getBoundingClientRect().left));
  }

  /** Each line's point nearest to the pointer, the nearest first. */
  nearest(event) {
    const place = this.scales.valueAt(this.pixelOf(event));
    const points = this.drawn.filter(({ xs }) => xs.length).map((line) => {
      const index = line.xs.reduce((best, x, at) => (Math.abs(x - place) < Math.abs(line.xs[best] - place) ? at : best), 0);
      return { ...line, index, place: line.xs[index], step: line.curve.steps[index] };
    });
    const closest = points.reduce((best, point) => (Math.abs(point.place - place) < Math.abs(best.place - place) ? point : best), points[0]);
    return { points, closest };
  }

  point(event) {
    if (!this.scales) return;
    if (this.pressed != null) {
      const pixel = this.pixelOf(event);
      this.selection.hidden = Math.abs(pixel - this.pressed) < DRAG_PIXELS;
      Object.assign(this.selection.style, { left: `${Math.min(pixel, this.pressed)}px`, width: `${Math.abs(pixel - this.pressed)}px` });
    }
    const { points, closest } = this.nearest(event);
    if (!closest) return;
    this.board.pointAt(closest.place);
    const rows = points.map(({ color, label, curve, smooth, index, step }) =>
      h(".row", swatch(color), h("span.label", label), step !== closest.step && h("span.muted", `step ${count(step)}`),
        h("b", number(valueOf(curve, index), 5)), smooth?.[index] != null && h("span.muted", `≈ ${number(smooth[index], 3)}`)));
    const near = this.marks.filter(({ at }) => Math.abs(this.scales.x(at) - this.pixelOf(event)) < 8);
    const when = [closest.step != null && `Step ${count(closest.step)}`, moment(closest.curve.times[closest.index] * 1e6)];
    showTooltip(event, h(".muted", when.filter(Boolean).join(" · ")), rows, near.map(({ color, label }) => h(`.${color}-text`, label)));
  }

  press(event) {
    if (!this.scales || event.button) return;
    this.pressed = this.pixelOf(event);
    this.plot.setPointerCapture(event.pointerId);
  }

  release(event) {
    const pressed = this.pressed;
    this.pressed = null;
    this.selection.hidden = true;
    if (pressed == null || !this.scales) return;
    const ends = [pressed, this.pixelOf(event)].sort((one, other) => one - other);
    if (ends[1] - ends[0] >= DRAG_PIXELS) {
      const [low, high] = ends.map(this.scales.valueAt);
      return this.board.set({ range: [Math.floor(low), Math.ceil(high)] });
    }
    const { points, closest } = this.nearest(event);
    if (closest?.step == null) return;
    const height = event.clientY - this.plot.getBoundingClientRect().top;
    const distance = ({ curve, index, place }) => Math.hypot(this.scales.x(place) - pressed, this.scales.y(curve.values[index]) - height);
    const { run, key, step } = points.reduce((best, point) => (distance(point) < distance(best) ? point : best), closest);
    this.board.onStep?.({ run, key, step, event });
  }
}

const valueOf = (curve, index) => curve.nonfinite[index] ?? curve.values[index];
