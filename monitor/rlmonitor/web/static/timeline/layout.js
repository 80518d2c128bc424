// Places a lane's phases in rows: children under their parents, and what overlaps side by side.
import { clamp, sum } from "../lib/numbers.js";

export const ROW = 17;
export const STRIP = 18;
const BAND = 16, FLEET_BAND = 26, PADDING = 5, NOTE = 31, LEAST_HEIGHT = 28;
const FOLDED_ROWS = 8, FOLDED_OPEN = 3;

/** Gives each span a `row`, and returns how many rows they take. A span's end must be a number. */
function pack(spans) {
  const byId = new Map(spans.map((span) => [`${span.process}/${span.id}`, span])), roots = [];
  for (const span of spans) span.children = [];
  const inOrder = [...spans].sort((one, other) => one.start - other.start || other.end - one.end);
  for (const span of inOrder) (byId.get(`${span.process}/${span.parent}`)?.children ?? roots).push(span);
  const rows = arrange(roots);
  const settle = (siblings, top) => siblings.forEach((span) => settle(span.children, (span.row = top + span.offset) + 1));
  settle(roots, 0);
  return rows;
}

/** Each sibling, with all that is inside it, takes the first rows that are free. */
function arrange(siblings) {
  const busyUntil = [];
  for (const span of siblings) {
    const height = 1 + arrange(span.children);
    span.reach = span.children.reduce((last, child) => Math.max(last, child.reach), span.end);
    let top = 0;
    for (let row = 0; row < top + height; row++) if (busyUntil[row] > span.start) top = row + 1;
    for (let row = top; row < top + height; row++) busyUntil[row] = span.reach;
    span.offset = top;
  }
  return busyUntil.length;
}

/** How many spans of each name are open in each bin, on average. As from the server, the names with the most time come first. */
function concurrency(spans, [low, high], bins) {
  const byName = new Map(), place = (time) => clamp(((time - low) / (high - low)) * bins, 0, bins);
  for (const { name, start, end } of spans) {
    if (!byName.has(name)) byName.set(name, new Float32Array(bins));
    const levels = byName.get(name), [from, to] = [place(start), place(end)];
    for (let bin = Math.floor(from); bin < to; bin++) levels[bin] += Math.min(bin + 1, to) - Math.max(bin, from);
  }
  const bands = [...byName].map(([name, levels]) => ({ name, levels, peak: Math.max(...levels), total: sum(levels) }));
  return bands.sort((one, other) => other.total - one.total).slice(0, 8);
}

/** Whether nearly all of many spans are too short to see. */
function isBlur(spans, [low, high]) {
  return spans.length > 200 && spans.filter(({ start, end }) => end - start > (high - low) / 250).length < spans.length / 20;
}

/** Sets each lane's `top`, `height`, `shownBands` and `shownSpans`. Returns the height of all. */
export function layOut({ lanes, range, bins }, unfolded) {
  let top = 0;
  for (const lane of lanes) {
    let rows = pack(lane.spans);
    lane.foldable = rows > FOLDED_ROWS || isBlur(lane.spans, range);
    lane.folded = lane.foldable && !unfolded.has(lane.name);
    lane.shownSpans = lane.spans;
    lane.shownBands = lane.bands;
    if (lane.folded) {
      // The oldest open phases stay in view, since a hang is among them.
      lane.shownSpans = lane.spans.filter((span) => span.open).sort((one, other) => one.start - other.start).slice(0, FOLDED_OPEN);
      rows = pack(lane.shownSpans);
      if (lane.bands.every((band) => band.ratio)) lane.shownBands = [...concurrency(lane.spans, range, bins), ...lane.bands];
    }
    lane.top = top;
    lane.bandHeight = lane.fleet && lane.bands.length <= 6 ? FLEET_BAND : BAND;
    lane.bandsTop = top + PADDING + (lane.note && !lane.fleet && lane.shownBands.length ? NOTE : 0);
    lane.spansTop = lane.bandsTop + lane.shownBands.length * lane.bandHeight;
    lane.height = Math.max(LEAST_HEIGHT + (lane.note ? 12 : 0), lane.spansTop - top + rows * ROW + PADDING) + (lane.strip ? STRIP + 2 : 0);
    lane.stripTop = lane.strip ? top + lane.height - STRIP - PADDING : Infinity;
    top += lane.height;
  }
  return top;
}
