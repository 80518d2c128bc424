// Captures as lanes of a timeline, with the device's time in a strip under each lane's stages.
import { BLUE, GREY, ORANGE, PALETTE } from "../lib/canvas.js";
import { h } from "../lib/dom.js";
import { clamp, highest } from "../lib/numbers.js";
import { tooltipRow } from "../lib/tooltip.js";
import { STRIP } from "../timeline/layout.js";
import { embeddedSource } from "../timeline/sources.js";
import { padded } from "../timeline/timeline.js";
import { labelOf, micros, nanos } from "./parts.js";

export const PARTS = [
  { key: "compute_us", label: "Compute", color: BLUE },
  { key: "communication_us", label: "Communication", color: ORANGE },
  { key: "idle_us", label: "Idle", color: `${GREY}40` },
];
const STAGE_COLORS = PALETTE.filter((color) => PARTS.every((part) => part.color !== color));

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

/** As [step, start, end], in the order of time. */
export function stepsOf({ captures }) {
  const steps = Map.groupBy(captures.filter(({ step }) => step !== null), ({ step }) => step);
  return [...steps].map(([step, own]) => [step, ...drawnRange(own)]).sort((one, other) => one[1] - other[1]);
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
  const behind = Map.groupBy(result.stragglers, labelOf);
  const lanes = [...Map.groupBy(result.captures, labelOf)].map(([title, captures]) => ({
    title,
    name: laneName(captures[0]),
    note: behind.has(title) ? `${micros(highest(behind.get(title), (each) => each.behind_us).behind_us)} behind its peers` : null,
    spans: captures.flatMap((capture, number) => spansOf(capture, number, levels, colors)),
    strip: stripOf(title, captures.map(({ track }) => track).filter(Boolean)),
  }));
  const source = embeddedSource(lanes, { origin: 0 }), steps = stepsOf(result), extent = padded(drawnRange(result.captures));
  return async (wanted) => ({ ...(await source({ ...wanted, range: wanted.range ?? extent })), extent, steps });
}

function drawTrack(context, track, { x, left, width }, top) {
  const [from, to] = rangeOf(track).map(x), slice = Math.max(1, to - from) / track.compute.length, floor = top + STRIP;
  if (to < left || from > width) return;
  const kept = (pixel) => clamp(pixel, left, width);
  const area = (color, lowOf, highOf) => {
    context.fillStyle = color;
    context.beginPath();
    track.compute.forEach((_, place) => {
      const start = kept(from + place * slice), [low, high] = [lowOf(place), highOf(place)].map((share) => floor - (STRIP * share) / 100);
      context.rect(start, high, kept(from + (place + 1) * slice) - start, low - high);
    });
    context.fill();
  };
  const edges = [() => 0, (place) => track.compute[place], (place) => track.compute[place] + track.communication[place], () => 100];
  PARTS.forEach(({ color }, part) => area(color, edges[part], edges[part + 1]));
}

function stripOf(title, tracks) {
  const draw = (context, frame, top) => tracks.forEach((track) => drawTrack(context, track, frame, top));
  function describe(ms) {
    const time = ms * 1e6, track = tracks.find(({ start_ns, end_ns }) => time >= start_ns && time < end_ns);
    if (!track) return null;
    const slice = (track.end_ns - track.start_ns) / track.compute.length, place = Math.floor((time - track.start_ns) / slice);
    const shares = [track.compute[place], track.communication[place], 100 - track.compute[place] - track.communication[place]];
    return [PARTS.map(({ color, label }, part) => tooltipRow(color, label, h("b", `${shares[part]}%`))), h(".muted", `${title} · ${nanos(slice)} from ${nanos(track.start_ns + place * slice)}`)];
  }
  return tracks.length ? { draw, describe } : null;
}
