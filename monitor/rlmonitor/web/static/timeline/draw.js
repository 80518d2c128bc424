// Draws the ruler, and the lanes that are in view.
import { elapsedTicks, timeTicks } from "../charts/scales.js";
import { colorNamed, fitted, rule, theme } from "../lib/canvas.js";
import { count, duration } from "../lib/format.js";
import { ROW } from "./layout.js";

export const TICKS = 22, STEPS = 20;

/** `frame` is {left, width, range, x, origin}. With an origin, times count from it. */
function ticksOf({ left, width, range: [low, high], origin }) {
  const wanted = (width - left) / 130;
  if (origin == null) return timeTicks(low, high, wanted);
  return elapsedTicks(low - origin, high - origin, wanted).map(({ value, label }) => ({ value: value + origin, label }));
}

export function drawRuler(context, frame, steps, chosenStep) {
  const colors = theme(), { left, width, x } = frame;
  context.fillStyle = colors.muted;
  context.fillText(duration((frame.range[1] - frame.range[0]) / 1000), 12, TICKS / 2 + 1);
  if (steps.length) context.fillText("Step", 12, TICKS + STEPS / 2);
  context.beginPath();
  context.rect(left, 0, width - left, TICKS + STEPS);
  context.clip();
  for (const { value, label } of ticksOf(frame)) {
    rule(context, colors.line, x(value), 5, x(value), TICKS - 4);
    if (x(value) + context.measureText(label).width + 5 < width) context.fillText(label, x(value) + 5, TICKS / 2 + 1);
  }
  let labelledUntil = -Infinity;
  for (const [step, start, end] of steps) {
    const from = Math.max(left, x(start)), label = count(step), chosen = step === chosenStep;
    context.fillStyle = chosen ? colors.accent : colors.line;
    context.globalAlpha = chosen ? 0.3 : 0.6;
    if (x(end) - from > 30 || chosen) context.fillRect(from, TICKS + 1, Math.max(2, Math.min(width, x(end)) - from - 1), STEPS - 3);
    context.globalAlpha = 1;
    if ((from < labelledUntil && x(end) - from < 80) || x(end) < left || (from === left && x(end) - left < 40)) continue;
    context.fillStyle = colors.text;
    const labelAt = Math.max(from, labelledUntil);
    labelledUntil = labelAt + context.measureText(label).width + 10;
    if (labelledUntil - 6 <= width) context.fillText(label, labelAt + 4, TICKS + STEPS / 2);
  }
}

export function drawLanes(context, frame, { lanes, range }, { top, bottom, selected, nowAt }) {
  const colors = theme(), { left, width, x } = frame;
  const visible = lanes.filter((lane) => lane.top < bottom && lane.top + lane.height > top);
  context.translate(0, -top);
  for (const lane of visible) drawLabel(context, lane, left, width);
  rule(context, colors.line, left - 1, top, left - 1, bottom);
  context.beginPath();
  context.rect(left, top, width - left, bottom - top);
  context.clip();
  for (const { value } of ticksOf(frame)) rule(context, colors.grid, x(value), top, x(value), bottom);
  for (const lane of visible) {
    lane.shownBands.forEach((band, place) => drawBand(context, band, range.map(x), lane.bandsTop + place * lane.bandHeight, lane));
    for (const span of lane.shownSpans) {
      const y = lane.spansTop + span.row * ROW, [from, to] = [x(span.start), x(span.open ? nowAt : span.end)];
      if (y < bottom && y + ROW > top && to >= left && from <= width) drawSpan(context, span, Math.max(left - 2, from), Math.min(width + 2, to), y, selected);
    }
    lane.strip?.draw(context, frame, lane.stripTop);
  }
}

function drawLabel(context, lane, left, width) {
  const colors = theme();
  if (lane.fleet) {
    context.fillStyle = colors.sunken;
    context.fillRect(0, lane.top, left, lane.height);
  }
  rule(context, colors.line, 0, lane.top + lane.height - 1, width, lane.top + lane.height - 1);
  context.font = `${lane.fleet ? 600 : 500} 12px ${colors.font}`;
  context.fillStyle = colors.text;
  const title = fitted(context, lane.name, left * (lane.shownBands.length ? 0.6 : 1) - 24), titleEnd = 12 + context.measureText(title).width;
  context.fillText(title, 12, lane.top + 14);
  context.font = `11px ${colors.font}`;
  context.fillStyle = lane.fleet ? colors.muted : colors.warning;
  if (lane.note) context.fillText(fitted(context, lane.note, left - 16), 12, lane.top + 29);
  context.fillStyle = colors.muted;
  if (lane.foldable) context.fillText(lane.folded ? "▸" : "▾", titleEnd + 5, lane.top + 14);
  context.textAlign = "right";
  lane.shownBands.forEach(({ name, peak, ratio }, place) => {
    const y = lane.bandsTop + (place + 1) * lane.bandHeight - 7, room = left - 12 - (y < lane.top + 22 ? titleEnd + 12 : y < lane.top + 36 && lane.note ? 70 : 8);
    const most = !ratio && peak > 1.05 ? ` ≤ ${count(Math.ceil(peak - 0.05))}` : "";
    context.fillText(fitted(context, name, room - context.measureText(most).width) + most, left - 8, y);
  });
  context.textAlign = "left";
}

/** Height is the number of open phases, against the band's own peak. */
function drawBand(context, { name, levels, peak, ratio }, [from, to], y, lane) {
  const step = (to - from) / levels.length, floor = y + lane.bandHeight - 1, scale = (lane.bandHeight - 2) / Math.max(peak, 1);
  context.fillStyle = ratio && lane.fleet ? theme().good : colorNamed(name);
  context.globalAlpha = 0.6;
  context.beginPath();
  context.moveTo(from, floor);
  levels.forEach((level, bin) => {
    const height = level > 0 ? Math.max(1, level * scale) : 0;
    context.lineTo(from + bin * step, floor - height);
    context.lineTo(from + (bin + 1) * step, floor - height);
  });
  context.lineTo(to, floor);
  context.fill();
  context.globalAlpha = 1;
}

function drawSpan(context, span, from, to, y, selected) {
  const colors = theme(), width = Math.max(1, to - from - (to - from > 4 ? 1 : 0));
  context.fillStyle = span.error ? colors.critical : (span.color ?? colorNamed(span.name));
  context.globalAlpha = width < 4 ? 0.7 : span.open ? 0.25 : 0.42;
  context.fillRect(from, y, width, ROW - 1);
  context.globalAlpha = 1;
  if (width >= 4) context.fillRect(from, y, 2, ROW - 1);
  const isSelected = selected?.id === span.id && selected?.process === span.process;
  if (isSelected || span.open || span.error) {
    context.strokeStyle = isSelected ? colors.text : context.fillStyle;
    context.setLineDash(span.open && !isSelected ? [4, 3] : []);
    context.strokeRect(from + 0.5, y + 0.5, width - 1, ROW - 2);
    context.setLineDash([]);
  }
  if (width < 28) return;
  context.fillStyle = colors.text;
  const length = span.open ? "still open" : duration((span.end - span.start) / 1000), full = `${span.name} · ${length}`;
  context.fillText(context.measureText(full).width < width - 10 ? full : fitted(context, span.name, width - 8), from + 6, y + ROW / 2);
}
