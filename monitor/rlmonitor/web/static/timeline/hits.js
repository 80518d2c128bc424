// What is under the pointer, and what its tooltip says.
import { colorNamed } from "../lib/canvas.js";
import { h } from "../lib/dom.js";
import { clock, duration, number, percent } from "../lib/format.js";
import { tooltipRow } from "../lib/tooltip.js";
import { ROW } from "./layout.js";
import { laneTitle } from "./sources.js";

/** `y` counts from the top of the first lane. Gives the lane, and of `label`, `strip`, `span` and `band` the one that is there. */
export function hitTest({ lanes, range: [low, high] }, { x, left, timeAt, nowAt }, pixel, y) {
  const lane = lanes.find(({ top, height }) => y >= top && y < top + height), time = timeAt(pixel);
  if (!lane || pixel < left) return { lane, label: Boolean(lane) };
  if (y >= lane.stripTop) return { lane, time, strip: lane.strip };
  const inRow = lane.shownSpans.filter((span) => span.row === Math.floor((y - lane.spansTop) / ROW));
  const within = (slack) => inRow.find((span) => x(span.start) - slack <= pixel && pixel <= x(span.open ? nowAt : span.end) + slack);
  const band = lane.shownBands[Math.floor((y - lane.bandsTop) / lane.bandHeight)];
  const level = band?.levels[Math.floor(((time - low) / (high - low)) * band.levels.length)];
  return { lane, time, span: within(0) ?? within(2), band: level >= 0 ? band : null, level };
}

/** A tooltip's content, or nothing. */
export function describeHit({ lane, time, label, strip, span, band, level }, { origin, nowAt }) {
  const at = (ms) => (origin == null ? clock(ms, 1) : `${(ms - origin).toFixed(3)} ms`);
  if (label) return [h("b", laneTitle(lane)), h("div", lane.note), lane.foldable && h(".muted", lane.folded ? "Click to see each phase." : "Click to see only how many are open.")];
  if (strip) return strip.describe(time);
  if (span) {
    const length = duration(((span.open ? nowAt : span.end) - span.start) / 1000);
    return [
      tooltipRow(span.color ?? colorNamed(span.name), h("b", span.name), h("b", length)),
      h(".muted", `${laneTitle(lane)} · ${at(span.start)} to ${span.open ? "now, and still open" : at(span.end)}`),
      span.details?.map((line) => h("div", line)), span.error && h(".critical-text", span.error),
    ];
  }
  if (!band) return null;
  const amount = band.ratio || level < 0.995 ? `${percent(level)} of the time` : `${number(level, 3)} open`;
  return [tooltipRow(null, h("b", band.name), amount), h(".muted", `${laneTitle(lane)} · ${at(time)}`)];
}
