// The controls that every timeline has.
import { parameter, remember } from "../lib/api.js";
import { button, searchBox } from "../lib/controls.js";
import { hint } from "../lib/dom.js";

export const gestureHint = (noun) => hint(`Drag to zoom · Shift-drag to pan · Ctrl-wheel or W A S D · Click a ${noun} or a step`);

export const zoomButtons = (timeline, whole) => [
  button("−", () => timeline.adjust(2), "Zoom out"),
  button("+", () => timeline.adjust(0.5), "Zoom in"),
  button(whole, () => timeline.show(null)),
];

/** A search box, whose text is kept in the address. `set(text)` types into it. */
export function laneFilter(timeline) {
  function set(text) {
    remember({ lanes: (box.value = text) });
    timeline.filter(text);
  }
  const box = searchBox("Filter lanes", (timeline.search = parameter("lanes") ?? ""), set);
  return { box, set };
}
