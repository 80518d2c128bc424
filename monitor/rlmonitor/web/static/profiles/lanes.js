// Captures as lanes of the timeline component, with the device's time in a track under each lane's stages.
import { h, matcher, swatch } from "../lib/dom.js";
import { showTooltip } from "../lib/tooltip.js";
import { embeddedSource } from "../timeline/sources.js";
import { Timeline } from "../timeline/timeline.js";
import { highest, labelOf, micros, nanos } from "./parts.js";

export const PARTS = [
  { key: "compute_us", label: "Compute", color: "#4470e6" },
  { key: "communication_us", label: "Communication", color: "#e8833a" },
  { key: "idle_us", label: "Idle", color: "#8791a540" },
];
const STAGE_COLORS = ["#22a58a", "#a767d6", "#d9558c", "#2fa7cf", "#b09a1f", "#6aa842", "#b5704f", "#7d8aa5"]; // none is a part's
const TRACK = 18, GAP = 4;

export const rangeOf = ({ start_ns, end_ns }) => [start_ns / 1e6, end_ns / 1e6];

/** A long role loses its middle, since its end and the rank tell lanes apart. */
export function laneName(worker) {
  const { role } = worker, room = Math.max(9, (innerWidth < 950 ? 23 : 33) - (labelOf(worker).length - role.length)), half = room >> 1;
  return labelOf({ ...worker, role: role.length > room ? `${role.slice(0, room - half - 1)}…${role.slice(-half)}` : role });
}

/** A capture may begin long before its first stage or kernel. */
export function drawnRange(captures) {
  const drawn = captures.flatMap((capture) => [capture.track ?? capture.stages[0] ?? capture, ...capture.stages]);
  return [highest(drawn, (each) => -each.start_ns).start_ns / 1e6, highest(drawn, (each) => each.end_ns).end_ns / 1e6];
}

export function padded([start, end]) {
  const margin = Math.max((end - start) / 100, 0.0005);
  return [start - margin, end + margin];
}

/** As [step, start, end], in the order of time. */
export function stepsOf({ captures }) {
  const steps = grouped(captures.filter(({ step }) => step !== null), ({ step }) => step);
  return [...steps].map(([step, own]) => [step, ...drawnRange(own)]).sort((one, other) => one[1] - other[1]);
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return groups;
}

function spansOf(capture, number, levels, colors) {
  const around = [];
  return capture.stages.filter(({ depth }) => depth < levels).map((stage, place) => {
    const [start, end] = rangeOf(stage), id = (around[stage.depth] = `${number}.${place}`);
    const details = capture.device_us ? PARTS.map(({ key, label }) => `${label}: ${micros(stage[key])}`) : [];
    return { name: stage.name, start, end, id, parent: around[stage.depth - 1], color: colors.get(stage.name), details };
  });
}

/** A worker's captures share a lane. Only `levels` of stages are shown. */
export function captureSource(result, levels) {
  const names = new Set(result.captures.flatMap(({ stages }) => stages).sort((one, other) => one.depth - other.depth).map(({ name }) => name));
  const colors = new Map([...names].map((name, place) => [name, STAGE_COLORS[place % STAGE_COLORS.length]]));
  const behind = grouped(result.stragglers, labelOf);
  const lanes = [...grouped(result.captures, labelOf)].map(([title, captures]) => ({
    title,
    name: laneName(captures[0]),
    note: behind.has(title) ? `${micros(highest(behind.get(title), (each) => each.behind_us).behind_us)} behind its peers` : null,
    spans: captures.flatMap((capture, number) => spansOf(capture, number, levels, colors)),
    activity: captures.map(({ track }) => track).filter(Boolean),
  }));
  const steps = stepsOf(result), extent = padded(drawnRange(result.captures));
  return async ({ range, search, bins }) => {
    const matches = matcher(search), source = embeddedSource(lanes.filter(({ title }) => matches(title)), { origin: 0 });
    return { ...(await source({ range: range ?? extent, search: "", bins })), extent, steps };
  };
}

function drawTrack(context, track, { x, left, width }, top) {
  const [from, to] = rangeOf(track).map(x), slice = Math.max(1, to - from) / track.compute.length, floor = top + TRACK;
  if (to < left || from > width) return;
  const kept = (pixel) => Math.max(left, Math.min(width, pixel));
  const area = (color, lowOf, highOf) => {
    context.fillStyle = color;
    context.beginPath();
    track.compute.forEach((_, place) => {
      const start = kept(from + place * slice), [low, high] = [lowOf(place), highOf(place)].map((share) => floor - (TRACK * share) / 100);
      context.rect(start, high, kept(from + (place + 1) * slice) - start, low - high);
    });
    context.fill();
  };
  const edges = [() => 0, (place) => track.compute[place], (place) => track.compute[place] + track.communication[place], () => 100];
  PARTS.forEach(({ color }, part) => area(color, edges[part], edges[part + 1]));
}

export class CaptureTimeline extends Timeline {
  /** Makes room for the tracks. */
  arrange() {
    super.arrange();
    let added = 0;
    for (const lane of this.view.lanes) {
      for (const edge of ["top", "bandsTop", "spansTop"]) lane[edge] += added;
      const room = lane.activity.length ? TRACK + 2 : 0;
      lane.height += room;
      lane.trackTop = lane.top + lane.height - TRACK - GAP - 1;
      added += room;
    }
    this.height += added;
    this.sheet.style.height = `${this.height}px`;
  }

  /** The tracks are drawn in the same frame as the lanes, after them. */
  draw() {
    super.draw();
    this.tracksPending ??= requestAnimationFrame(() => {
      this.tracksPending = null;
      if (!this.frame) return;
      const context = this.canvas.getContext("2d"), { scrollTop, clientHeight } = this.scroller;
      context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
      for (const { activity, trackTop } of this.view.lanes) {
        const top = trackTop - scrollTop;
        if (top > -TRACK && top < clientHeight) for (const track of activity) drawTrack(context, track, this.frame, top);
      }
    });
  }

  scrollTo(title) {
    const lane = this.view.lanes.find((each) => each.title === title);
    if (lane) this.scroller.scrollTop = lane.top - (this.scroller.clientHeight - lane.height) / 2;
  }

  describe(event) {
    const { lane, label } = this.find(event), time = this.frame.timeAt(this.pixelOf(event)) * 1e6;
    if (label) return showTooltip(event, h("b", lane.title), h("div", lane.note));
    const isOnTrack = lane && event.offsetY + this.scroller.scrollTop >= lane.trackTop;
    const track = isOnTrack && lane.activity.find(({ start_ns, end_ns }) => time >= start_ns && time < end_ns);
    if (!track) return super.describe(event);
    const slice = (track.end_ns - track.start_ns) / track.compute.length, place = Math.floor((time - track.start_ns) / slice);
    const shares = [track.compute[place], track.communication[place], 100 - track.compute[place] - track.communication[place]];
    event.target.style.cursor = "";
    showTooltip(event, PARTS.map(({ color, label }, part) => h(".row", swatch(color), h("span.label", label), h("b", `${shares[part]}%`))),
      h(".muted", `${lane.title} · ${nanos(slice)} from ${nanos(track.start_ns + place * slice)}`));
  }
}
