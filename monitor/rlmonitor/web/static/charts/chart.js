// One chart on a board: its card, and what the pointer does on it.
import { colorOf } from "../lib/canvas.js";
import { fill, h, legend, muted } from "../lib/dom.js";
import { followPointer } from "../lib/drag.js";
import { count, moment, number } from "../lib/format.js";
import { clamp, highest, nearestIndex, sum } from "../lib/numbers.js";
import { showTooltip, tooltipRow } from "../lib/tooltip.js";
import { valueIn } from "./curves.js";
import { drawChart, smoothed } from "./draw.js";

export class Chart {
  /** `panel` is {title, help, unit, lines: [{run, key, label, color}]}. */
  constructor(board, panel) {
    this.board = board;
    this.lines = panel.lines.map((line, index) => ({ color: colorOf(index), label: line.key, ...line }));
    this.curves = null;
    this.canvas = h("canvas", { role: "img", "aria-label": `Chart of ${panel.title}` });
    this.cursor = h(".cursor", { hidden: true });
    this.latest = h("span.latest");
    this.plot = h(".plot", this.canvas, this.cursor);
    const named = this.lines.length > 1 || this.lines[0].label !== panel.title;
    const key = named && legend(this.lines.map(({ color, label }) => ({ label, color: this.lines.length > 1 && color })));
    const enlarge = h("button.quiet", { "aria-label": "Enlarge", onclick: () => this.element.classList.toggle("large") }, "⤢");
    const title = h("h3", { title: panel.help ?? panel.title }, panel.title, panel.unit && h("span.unit", panel.unit));
    this.element = h("figure.card.chart", h("figcaption", title, enlarge, this.latest), this.plot, key);
    this.plot.append(followPointer([this.plot], {
      bounds: () => this.scales && [this.scales.left, this.scales.right],
      onHover: (event, pixel) => this.describe(event, pixel),
      onClick: (event, pixel) => this.choose(event, pixel),
      onSelect: ([from, to]) => board.set({ range: [Math.floor(this.scales.valueAt(from)), Math.ceil(this.scales.valueAt(to))] }),
    }));
    this.plot.addEventListener("pointerleave", () => board.pointAt(null));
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
    fill(this.latest, !other && !this.board.view.range && only.values.length > 0 && number(valueIn(only, only.values.length - 1)));
    this.element.dataset.points = sum(this.curves, (curve) => curve.values.length);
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

  /** Each line's point nearest to a pixel, and the closest of those. */
  nearest(pixel) {
    const place = this.scales.valueAt(clamp(pixel, this.scales.left, this.scales.right));
    const points = this.drawn.filter(({ xs }) => xs.length).map((line) => {
      const index = nearestIndex(line.xs, place);
      return { ...line, index, place: line.xs[index], step: line.curve.steps[index] };
    });
    return { points, closest: highest(points, (point) => -Math.abs(point.place - place)) };
  }

  describe(event, pixel) {
    const { points, closest } = this.nearest(pixel);
    if (!closest) return;
    this.board.pointAt(closest.place);
    const rows = points.map(({ color, label, curve, smooth, index, step }) =>
      tooltipRow(color, label, step !== closest.step && muted(`step ${count(step)}`),
        h("b", number(valueIn(curve, index), 5)), smooth?.[index] != null && muted(`≈ ${number(smooth[index], 3)}`)));
    const near = this.marks.filter(({ at }) => Math.abs(this.scales.x(at) - pixel) < 8);
    const when = [closest.step != null && `Step ${count(closest.step)}`, moment(closest.curve.times[closest.index] * 1e6)];
    showTooltip(event, h(".muted", when.filter(Boolean).join(" · ")), rows, near.map(({ color, label }) => h(`.${color}-text`, label)));
  }

  choose(event, pixel) {
    const { points, closest } = this.nearest(pixel);
    if (closest?.step == null) return;
    const height = event.clientY - this.plot.getBoundingClientRect().top;
    const distance = ({ curve, index, place }) => Math.hypot(this.scales.x(place) - pixel, this.scales.y(curve.values[index]) - height);
    const { run, key, step } = highest([closest, ...points], (point) => -distance(point));
    this.board.onStep?.({ run, key, step, event });
  }
}
