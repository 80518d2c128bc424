// Draws one chart.
import { prepare, rule, theme } from "../lib/canvas.js";
import { stepTicks, timeTicks, valueScale } from "./scales.js";

const TOP = 8, BOTTOM = 22, RIGHT = 10;

/** An exponential moving average with no pull toward its start, which skips what is not finite. */
export function smoothed(values, smoothing) {
  let total = 0, weight = 0;
  return values.map((value) => {
    if (value === null) return null;
    total = total * smoothing + value * (1 - smoothing);
    weight = weight * smoothing + (1 - smoothing);
    return total / weight;
  });
}

/** `lines` are {xs, curve, smooth, color}. Returns the plot's area and its scales. */
export function drawChart(canvas, width, height, { lines, range: [low, high], axis, log, marks }) {
  const context = prepare(canvas, width, height), bottom = height - BOTTOM;
  const shown = lines.flatMap(({ xs, curve }) => {
    const inside = curve.values.filter((_, index) => xs[index] >= low && xs[index] <= high);
    return inside.length ? inside : curve.values;
  });
  const y = valueScale(shown, log, TOP, bottom);
  const left = Math.max(34, ...y.ticks.map(({ label }) => context.measureText(label).width + 10)), right = width - RIGHT;
  const x = (value) => left + ((value - low) / (high - low)) * (right - left);
  const xTicks = axis === "time" ? timeTicks(low, high, (right - left) / 85) : stepTicks(low, high, (right - left) / 60);
  drawAxes(context, { left, right, bottom, width }, { at: x, ticks: xTicks }, y);

  context.beginPath();
  context.rect(left - 3, 0, right - left + 7, bottom);
  context.clip();
  for (const mark of marks) drawMark(context, mark, x, bottom);
  for (const { xs, curve, smooth, color } of lines) {
    context.globalAlpha = smooth ? 0.22 : 1;
    drawLine(context, xs, curve.values, x, y.at, color, smooth || xs.length > 400 ? 1 : 1.5);
    context.globalAlpha = 1;
    if (smooth) drawLine(context, xs, smooth, x, y.at, color, 1.7);
  }
  context.fillStyle = theme().critical;
  for (const { xs, curve } of lines) {
    for (const [index, kind] of Object.entries(curve.nonfinite)) context.fillText("×", x(xs[index]), kind === "-Inf" ? bottom - 6 : TOP + 4);
  }
  return { left, right, x, y: y.at, valueAt: (pixel) => low + ((pixel - left) / (right - left)) * (high - low) };
}

/** An axis is {at(value), ticks}. */
export function drawAxes(context, { left, right, bottom, width }, x, y) {
  const colors = theme();
  context.fillStyle = colors.muted;
  context.textAlign = "right";
  for (const { value, label } of y.ticks) {
    rule(context, colors.grid, left, y.at(value), right, y.at(value));
    context.fillText(label, left - 7, y.at(value) + 1);
  }
  rule(context, colors.line, left, bottom, right, bottom);
  context.textAlign = "center";
  for (const { value, label } of x.ticks) {
    rule(context, colors.line, x.at(value), bottom, x.at(value), bottom + 3);
    context.fillText(label, Math.min(x.at(value), width - context.measureText(label).width / 2), bottom + 13);
  }
}

function drawMark(context, { at, from, color }, x, bottom) {
  context.fillStyle = theme()[color];
  if (from != null) {
    context.globalAlpha = 0.08;
    context.fillRect(x(from), TOP, x(at) - x(from), bottom - TOP);
  }
  context.globalAlpha = 0.75;
  rule(context, theme()[color], x(at), TOP, x(at), bottom, [3, 3]);
  context.globalAlpha = 1;
  context.beginPath();
  for (const [across, down] of [[-4, 1], [4, 1], [0, TOP - 1]]) context.lineTo(Math.round(x(at)) + 0.5 + across, down);
  context.fill();
}

function drawLine(context, xs, values, x, y, color, width) {
  context.strokeStyle = context.fillStyle = color;
  context.lineWidth = width;
  const line = new Path2D(), dots = new Path2D();
  values.forEach((value, index) => {
    if (value === null) return;
    const [across, down] = [x(xs[index]), y(value)], starts = values[index - 1] == null;
    line[starts ? "moveTo" : "lineTo"](across, down);
    if (values.length <= 30 || (starts && values[index + 1] == null)) {
      dots.moveTo(across, down);
      dots.arc(across, down, 2, 0, 2 * Math.PI);
    }
  });
  context.stroke(line);
  context.fill(dots);
}
