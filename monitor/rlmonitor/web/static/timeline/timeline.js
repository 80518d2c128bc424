// Lanes of phases on a time axis that zooms and pans. Its data comes from a source: see sources.js.
import { painted, prepare } from "../lib/canvas.js";
import { h } from "../lib/dom.js";
import { followPointer } from "../lib/drag.js";
import { clamp } from "../lib/numbers.js";
import { hideTooltip, showTooltip } from "../lib/tooltip.js";
import { drawLanes, drawRuler, STEPS, TICKS } from "./draw.js";
import { describeHit, hitTest } from "./hits.js";
import { layOut } from "./layout.js";
import { laneTitle } from "./sources.js";

const SHORTEST_MS = 0.05, SETTLE_MS = 120;
const KEYS = { w: [0.7], s: [1.4], a: [1, null, -0.15], d: [1, null, 0.15] };

/** A range with a little room on both sides. */
export function padded([start, end]) {
  const margin = Math.max((end - start) / 100, (SHORTEST_MS - (end - start)) / 2);
  return [start - margin, end + margin];
}

export class Timeline {
  /**
   * `source({range, search, bins})` gives a view. `range` is [start, end] in milliseconds, or null for everything.
   * `onRange(range)` follows a zoom or a pan, `onSpan(span, lane)` a click on a phase, and `onStep(time)` one on the steps.
   */
  constructor(source, { range = null, search = "", onRange, onSpan, onStep } = {}) {
    Object.assign(this, { source, range, search, onRange, onSpan, onStep, view: null, requests: 0, unfolded: new Set() });
    this.ruler = h("canvas.ruler");
    this.canvas = h("canvas", { role: "img", "aria-label": "Lanes of phases over time" });
    this.sheet = h("div", this.canvas);
    this.scroller = painted(h(".lanes", { onscroll: () => this.draw() }, this.sheet), () => this.draw());
    const selection = followPointer([this.ruler, this.canvas], {
      bounds: () => this.frame && [this.frame.left, this.frame.width],
      onHover: (event, pixel) => this.describe(event, pixel),
      onClick: (event, pixel) => this.choose(event, pixel),
      onSelect: (ends) => this.select(ends.map(this.frame.timeAt)),
      onPan: (pixels) => this.adjust(1, null, pixels / (this.frame.width - this.frame.left)),
    });
    this.element = h(".card.timeline", { tabindex: 0 }, this.ruler, this.scroller, selection);
    this.element.addEventListener("dblclick", () => this.show(null));
    this.element.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.element.addEventListener("keydown", (event) => this.key(event));
  }

  async load() {
    const request = ++this.requests;
    const view = await this.source({ range: this.range, search: this.search, bins: Math.min(1000, Math.max(200, innerWidth >> 1)) });
    if (request !== this.requests) return;
    this.view = view;
    this.loadedAt = performance.now();
    this.arrange();
  }

  arrange() {
    this.height = layOut(this.view, this.unfolded);
    this.sheet.style.height = `${this.height}px`;
    this.element.dataset.lanes = this.view.lanes.length;
    this.draw();
  }

  /** What is loaded is stretched at once, and replaced when the movement has settled. */
  show(range) {
    this.range = range;
    this.requests += 1;
    this.draw();
    clearTimeout(this.settling);
    this.settling = setTimeout(() => (this.onRange?.(this.range), this.load()), SETTLE_MS);
  }

  filter(search) {
    this.search = search;
    this.show(this.range);
  }

  select([low, high]) {
    this.show([low, Math.max(high, low + SHORTEST_MS)]);
  }

  scrollTo(title) {
    const lane = this.view.lanes.find((each) => laneTitle(each) === title);
    if (lane) this.scroller.scrollTop = lane.top - (this.scroller.clientHeight - lane.height) / 2;
  }

  /** `factor` above 1 zooms out, around a time. `shift` is a share of the width. */
  adjust(factor, around, shift = 0) {
    const [low, high] = this.range ?? this.frame.range, [first, last] = this.view.extent, centre = around ?? (low + high) / 2;
    const length = Math.max(SHORTEST_MS, (high - low) * factor);
    if (factor > 1 && length >= last - first) return this.show(null);
    const start = centre - ((centre - low) / (high - low)) * length + shift * length;
    const kept = clamp(start, first - length * 0.9, last - length * 0.1);
    this.show([kept, kept + length]);
  }

  draw() {
    this.pending ??= requestAnimationFrame(() => {
      this.pending = null;
      if (!this.view || !this.scroller.clientWidth) return;
      const { view } = this, width = this.scroller.clientWidth, height = Math.min(this.height, this.scroller.clientHeight);
      const nowAt = view.now + performance.now() - this.loadedAt, growing = view.live && view.lanes.some((lane) => lane.spans.some((span) => span.open));
      const range = this.range ?? [view.extent[0], growing ? Math.max(view.extent[1], nowAt) : view.extent[1]], left = width < 900 ? 170 : 230;
      const scale = (width - left) / (range[1] - range[0]);
      this.frame = { left, width, range, nowAt, origin: view.origin, x: (time) => left + (time - range[0]) * scale, timeAt: (pixel) => range[0] + (pixel - left) / scale };
      const rulerHeight = TICKS + (view.steps.length ? STEPS : 0), top = this.scroller.scrollTop;
      Object.assign(this.ruler.style, { width: `${width}px`, height: `${rulerHeight}px` });
      Object.assign(this.canvas.style, { width: `${width}px`, height: `${height}px` });
      drawRuler(prepare(this.ruler, width, rulerHeight), this.frame, view.steps, this.step);
      drawLanes(prepare(this.canvas, width, height), this.frame, view, { top, bottom: top + height, selected: this.selected, nowAt });
      clearTimeout(this.growing);
      // Growth stops when the server has been silent for a while, since the phase may have ended.
      if (growing && nowAt < range[1] + 1000 && nowAt - view.now < 12_000) this.growing = setTimeout(() => this.draw(), 250);
    });
  }

  hitAt(event, pixel) {
    const y = event.clientY - this.canvas.getBoundingClientRect().top + this.scroller.scrollTop;
    return event.target === this.canvas ? hitTest(this.view, this.frame, pixel, y) : {};
  }

  describe(event, pixel) {
    const hit = this.hitAt(event, pixel), content = describeHit(hit, this.frame);
    event.target.style.cursor = hit.span || (hit.label && hit.lane.foldable) ? "pointer" : "";
    if (content) showTooltip(event, content);
    else hideTooltip();
  }

  choose(event, pixel) {
    const { lane, label, span } = this.hitAt(event, pixel);
    if (event.target === this.ruler && pixel >= this.frame.left) this.onStep?.(this.frame.timeAt(pixel));
    if (span) this.onSpan?.((this.selected = span), lane);
    if (label && !this.unfolded.delete(lane.name)) this.unfolded.add(lane.name);
    hideTooltip();
    this.arrange();
  }

  wheel(event) {
    const sideways = event.shiftKey ? event.deltaX + event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : 0;
    if (!this.frame || !(event.ctrlKey || event.metaKey || sideways)) return;
    event.preventDefault();
    if (sideways) this.adjust(1, null, sideways / this.frame.width);
    else this.adjust(Math.exp(clamp(event.deltaY, -50, 50) / 150), this.frame.timeAt(event.clientX - this.ruler.getBoundingClientRect().left));
  }

  key(event) {
    const move = KEYS[event.key.toLowerCase()];
    if (move && this.frame && !event.ctrlKey && !event.metaKey) this.adjust(...move);
  }
}
