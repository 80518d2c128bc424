// The whole run as a dial: steps go clockwise, and each signal has a ring.
import { loadCurves, valueIn } from "../charts/curves.js";
import { stepTicks } from "../charts/scales.js";
import { colorOf, painted, prepare, theme } from "../lib/canvas.js";
import { fill, h, remark, swatch } from "../lib/dom.js";
import { count, number, phrase } from "../lib/format.js";
import { clamp, nearestIndex } from "../lib/numbers.js";

const MOST_RINGS = 6;
const GAP = 0.3, START = -Math.PI / 2 + GAP / 2, SWEEP = 2 * Math.PI - GAP;
const RIM = 30, HUB = 0.27; // pixels for the labels, and the share of the radius that the middle takes

export class Radial {
  constructor(run, onStep) {
    Object.assign(this, { run, rings: [], alerts: [], chosen: null, pointed: null });
    this.canvas = h("canvas", { role: "img", "aria-label": "The run as a dial, with a ring for each signal. Click a step to see its rollouts." });
    this.key = h(".ring-key");
    this.element = h("aside.card.radial", this.canvas, h("div", this.key, remark("Steps run clockwise. Click one to see its rollouts.")));
    this.canvas.addEventListener("pointermove", (event) => this.point(this.stepAt(event)));
    this.canvas.addEventListener("pointerleave", () => this.point(null));
    this.canvas.addEventListener("click", (event) => onStep(this.stepAt(event)));
    painted(this.canvas, () => this.draw());
  }

  async show({ panels, alerts }) {
    const signals = panels.filter(({ lines }) => lines.length === 1).slice(0, MOST_RINGS);
    const curves = await loadCurves(signals.map(({ lines }) => ({ run: this.run, key: lines[0].key })), { axis: "step" });
    this.rings = signals.map(({ title }, index) => ({ title, color: colorOf(index), ...curves[index] })).filter(({ steps }) => steps.length);
    this.alerts = alerts.filter(({ step }) => step != null).sort((one, other) => (one.severity === "critical") - (other.severity === "critical"));
    this.first = Math.min(...this.rings.map(({ steps }) => steps[0]));
    this.last = Math.max(...this.rings.map(({ steps }) => steps.at(-1)));
    this.element.hidden = !(this.last > this.first);
    this.draw();
  }

  choose(step) {
    this.chosen = step;
    this.draw();
  }

  point(step) {
    if (step === this.pointed) return;
    this.pointed = step;
    this.draw();
  }

  angleOf(step) {
    return START + SWEEP * clamp((step - this.first) / (this.last - this.first), 0, 1);
  }

  /** The nearest step that has a value, or null in the middle. */
  stepAt({ offsetX, offsetY }) {
    const middle = this.canvas.clientWidth / 2, [x, y] = [offsetX - middle, offsetY - middle];
    if (Math.hypot(x, y) < HUB * (middle - RIM)) return null;
    const turned = ((Math.atan2(y, x) + 2.5 * Math.PI) % (2 * Math.PI)) - GAP / 2, step = this.first + (turned / SWEEP) * (this.last - this.first);
    const candidates = this.rings.map(({ steps }) => steps[nearestIndex(steps, step)]);
    return candidates[nearestIndex(candidates, step)];
  }

  draw() {
    const size = this.canvas.clientWidth, colors = theme();
    if (!size || !this.rings.length) return;
    const context = prepare(this.canvas, size, size), outer = size / 2 - RIM, hub = HUB * outer, depth = (outer - hub) / this.rings.length;
    const at = (step, radius) => [radius * Math.cos(this.angleOf(step)), radius * Math.sin(this.angleOf(step))];
    const stroke = (color, width, trace) => {
      Object.assign(context, { strokeStyle: color, lineWidth: width });
      context.beginPath();
      trace();
      context.stroke();
    };
    context.translate(size / 2, size / 2);
    context.textAlign = "center";
    this.rings.forEach(({ steps, values, nonfinite, color }, index) => {
      const base = outer - (index + 1) * depth + 1.5, room = depth - 3, known = values.filter((value) => value !== null);
      const low = Math.min(...known), range = Math.max(...known) - low;
      const radiusOf = (value) => base + room * (range > 0 && range < Infinity ? 0.06 + (0.9 * (value - low)) / range : 0.5);
      stroke(colors.sunken, room, () => context.arc(0, 0, base + room / 2, START, START + SWEEP));
      for (const place of Object.keys(nonfinite)) stroke(colors.critical, 2, () => [base, base + room].forEach((radius) => context.lineTo(...at(steps[place], radius))));
      const points = steps.map((step, place) => [step, values[place]]).filter(([, value]) => value !== null);
      if (!points.length) return;
      stroke(color, 1.2, () => points.forEach(([step, value], place) => {
        // Between distant points the line follows the ring, and not a chord.
        const [from, was] = points[Math.max(0, place - 1)], pieces = Math.max(1, Math.ceil((this.angleOf(step) - this.angleOf(from)) / 0.04));
        for (let piece = 1; piece <= pieces; piece++) context.lineTo(...at(from + ((step - from) * piece) / pieces, radiusOf(was + ((value - was) * piece) / pieces)));
      }));
      context.arc(0, 0, base, this.angleOf(points.at(-1)[0]), this.angleOf(points[0][0]), true);
      context.fillStyle = `${color}45`;
      context.fill();
    });
    for (const { step, onset_step, severity } of this.alerts) {
      stroke(colors[severity], 4, () => context.arc(0, 0, outer + 3, this.angleOf(onset_step ?? step) - 0.015, this.angleOf(step) + 0.015));
    }
    context.fillStyle = colors.muted;
    for (const { value, label } of stepTicks(this.first, this.last, 10)) context.fillText(label, ...at(value, outer + 18));
    for (const [step, color] of [[this.chosen, colors.text], [this.pointed, colors.muted]]) {
      if (step !== null) stroke(color, 1.5, () => [hub, outer + 6].forEach((radius) => context.lineTo(...at(step, radius))));
    }
    const step = this.pointed ?? this.chosen ?? this.last;
    context.fillText(this.pointed === null && this.chosen === null ? "latest" : "step", 0, -10);
    Object.assign(context, { font: `600 15px ${colors.font}`, fillStyle: colors.text });
    context.fillText(count(step), 0, 6);
    this.showKey(step);
  }

  showKey(step) {
    const rows = this.rings.map((ring) => {
      const index = nearestIndex(ring.steps, step), found = ring.steps[index];
      return h("div", swatch(ring.color), h("span", ring.title), found !== step && h("small.muted", `step ${count(found)}`), h("b", number(valueIn(ring, index))));
    });
    const near = this.alerts.filter((alert) => (alert.onset_step ?? alert.step) <= step && step <= alert.step);
    fill(this.key, rows, near.map(({ name, severity }) => h(`.${severity}-text`, phrase(name))));
  }
}
