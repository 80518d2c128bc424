// The pointer on a horizontal axis: it hovers, clicks, selects a stretch, or pans.
import { h } from "./dom.js";
import { clamp } from "./numbers.js";
import { hideTooltip } from "./tooltip.js";

const LEAST_PIXELS = 5;

/**
 * `bounds()` is the axis's first and last pixel, or nothing until it is drawn. Pixels count from the left of the targets.
 * The handlers are `onHover(event, pixel)`, `onClick(event, pixel)`, `onSelect([from, to])`, and for a drag with Shift
 * `onPan(pixels)`, if given. Returns the element that shades the selection.
 */
export function followPointer(targets, { bounds, onHover, onClick, onSelect, onPan }) {
  const selection = h(".selection", { hidden: true });
  let drag = null;

  function press(event, pixel) {
    if (event.button) return;
    drag = { from: pixel, last: pixel, pans: onPan && event.shiftKey, moved: false };
    event.currentTarget.setPointerCapture(event.pointerId);
  }

  function move(event, pixel) {
    if (drag) drag.moved ||= Math.abs(pixel - drag.from) >= LEAST_PIXELS;
    if (drag?.moved && drag.pans) {
      hideTooltip();
      onPan(drag.last - pixel);
      drag.last = pixel;
      return;
    }
    onHover(event, pixel);
    if (!drag?.moved) return;
    const [from, to] = (drag.ends = [Math.min(drag.from, pixel), Math.max(drag.from, pixel)].map((each) => clamp(each, ...bounds())));
    Object.assign(selection.style, { left: `${from}px`, width: `${to - from}px` });
    selection.hidden = false;
  }

  function release(event, pixel) {
    if (drag && !drag.moved) onClick(event, pixel);
    else if (drag?.ends && drag.ends[1] - drag.ends[0] >= LEAST_PIXELS) onSelect(drag.ends);
  }

  function finish() {
    drag = null;
    selection.hidden = true;
  }

  for (const target of targets) {
    for (const [type, handle] of Object.entries({ pointerdown: press, pointermove: move, pointerup: release })) {
      target.addEventListener(type, (event) => bounds() && handle(event, event.clientX - target.getBoundingClientRect().left));
    }
    target.addEventListener("lostpointercapture", finish); // after a release, and when a touch turns into a scroll
    target.addEventListener("pointerleave", hideTooltip);
  }
  return selection;
}
