// Where a timeline gets its views.
//
// A view is {extent, range, bins, lanes, steps, live, now, origin}, with times in milliseconds.
// A lane is {name, note, fleet, spans, bands}. It may have a `title`, if its name is shortened, and under its spans
// a `strip` of its own making: {draw(context, frame, top), describe(time)}.
// A span is {name, start, end, process, id, parent}, and may have `open`, `error`, `color` and `details` (lines of text).
// A band is {name, peak, levels}, with a level for each equal bin of `range`. With `ratio`, levels are shares of time.
import { api, inNanoseconds } from "../lib/api.js";
import { colorNamed } from "../lib/canvas.js";
import { matcher } from "../lib/controls.js";
import { sum } from "../lib/numbers.js";

export const laneTitle = (lane) => lane.title ?? lane.name;

export function serverSource(run) {
  return async ({ range, search, bins }) => {
    const view = await api("timeline", { run, ...inNanoseconds(range), lanes: search, bins });
    if (!view.extent) return { ...view, blank: true, extent: [0, 1], range: [0, 1], lanes: [], steps: [] };
    view.names.forEach(colorNamed);
    const span = ([name, start, end, process, id, parent, error]) => ({ name: view.names[name], start, end: end ?? Math.max(start, view.now), open: end === null, process, id, parent, error });
    const band = ({ levels, ...rest }) => ({ ...rest, levels: Float32Array.from(atob(levels), (byte) => (byte === "\xff" ? NaN : (byte.charCodeAt(0) / 254) * rest.peak)) });
    return { ...view, lanes: view.lanes.map((lane) => ({ ...lane, spans: lane.spans.map(span), bands: lane.bands.map(band) })) };
  };
}

/**
 * For data that is all at hand: lanes of {name, note, spans, tracks}. Spans need only a name, a start and an end,
 * and nest by `id` and `parent`. A track is {name, start, end, levels}, of shares from 0 to 1. Times count from `origin`, if given.
 */
export function embeddedSource(lanes, { origin } = {}) {
  const all = lanes.flatMap((lane) => [...(lane.spans ?? []), ...(lane.tracks ?? [])]);
  const first = all.reduce((least, { start }) => Math.min(least, start), all[0]?.start ?? 0);
  const extent = [first, all.reduce((most, { end }) => Math.max(most, end), first + 0.001)];
  return async ({ range: wanted, search, bins }) => {
    const range = wanted ?? extent, matches = matcher(search);
    const shown = lanes.map((lane, process) => ({ ...lane, process })).filter((lane) => matches(laneTitle(lane))).map(({ process, ...lane }) => ({
      ...lane,
      spans: (lane.spans ?? []).map((span, place) => ({ process, id: `#${place}`, ...span })).filter(({ start, end }) => end >= range[0] && start <= range[1]),
      bands: (lane.tracks ?? []).map((track) => ({ ...track, peak: 1, ratio: true, levels: resampled(track, range, bins) })),
    }));
    return { extent, range, bins, origin, steps: [], lanes: shown };
  };
}

function resampled({ start, end, levels }, [low, high], bins) {
  const placeOf = (bin) => ((low + ((high - low) * bin) / bins - start) / (end - start)) * levels.length;
  return Float32Array.from({ length: bins }, (_, bin) => {
    const covered = levels.slice(Math.max(0, Math.floor(placeOf(bin))), Math.max(0, Math.ceil(placeOf(bin + 1))));
    return sum(covered) / (covered.length || 1);
  });
}
