// Lanes of phases on a time axis that zooms and pans. Its data comes from a source: see sources.js.
import { colorNamed, prepare } from "../lib/canvas.js";
import { h, swatch } from "../lib/dom.js";
import { clock, duration } from "../lib/format.js";
import { hideTooltip, showTooltip } from "../lib/tooltip.js";
import { drawLanes, drawRuler, levelText, STEPS, TICKS } from "./draw.js";
import { layOut, ROW } from "./layout.js";

const SHORTEST_MS = 0.05, DRAG_PIXELS = 4, SETTLE_MS = 120;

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
    this.scroller = h(".lanes", { onscroll: () => this.draw() }, this.sheet);
    this.selection = h(".selection", { hidden: true });
    this.element = h(".card.timeline", { tabindex: 0 }, this.ruler, this.scroller, this.selection);
    for (const canvas of [this.ruler, this.canvas]) {
      canvas.addEventListener("pointerdown", (event) => this.press(event));
      canvas.addEventListener("pointermove", (event) => this.move(event));
      canvas.addEventListener("pointerup", (event) => this.release(event));
      canvas.addEventListener("pointerleave", hideTooltip);
    }
    this.element.addEventListener("dblclick", () => this.show(null));
    this.element.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.element.addEventListener("keydown", (event) => this.key(event));
    new ResizeObserver(() => this.draw()).observe(this.scroller);
    addEventListener("themechange", () => this.draw());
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

  /** `factor` above 1 zooms out, around a time. `shift` is a share of the width. */
  adjust(factor, around, shift = 0) {
    const [low, high] = this.frame.range, [first, last] = this.view.extent, centre = around ?? (low + high) / 2;
    const length = Math.max(SHORTEST_MS, (high - low) * factor);
    if (factor > 1 && length >= last - first) return this.show(null);
    const start = centre - ((centre - low) / (high - low)) * length + shift * length;
    const kept = Math.max(first - length * 0.9, Math.min(last - length * 0.1, start));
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

  pixelOf(event) {
    return event.clientX - this.ruler.getBoundingClientRect().left;
  }

  /** What is under the pointer. */
  find(event) {
    const { x, left, timeAt, nowAt } = this.frame, pixel = this.pixelOf(event);
    if (event.target !== this.canvas) return {};
    const y = event.clientY - this.canvas.getBoundingClientRect().top + this.scroller.scrollTop;
    const lane = this.view.lanes.find(({ top, height }) => y >= top && y < top + height);
    if (!lane || pixel < left) return { lane, label: Boolean(lane) };
    const inRow = lane.shownSpans.filter((span) => span.row === Math.floor((y - lane.spansTop) / ROW));
    const within = (slack) => inRow.find((span) => x(span.start) - slack <= pixel && pixel <= x(span.open ? nowAt : span.end) + slack);
    const band = lane.shownBands[Math.floor((y - lane.bandsTop) / lane.bandHeight)], [low, high] = this.view.range;
    const level = band?.levels[Math.floor(((timeAt(pixel) - low) / (high - low)) * band.levels.length)];
    return { lane, span: within(0) ?? within(2), band: level >= 0 ? band : null, level };
  }

  describe(event) {
    const { lane, label, span, band, level } = this.find(event), { origin, nowAt } = this.frame;
    const at = (time) => (origin == null ? clock(time, 1) : `${(time - origin).toFixed(3)} ms`);
    event.target.style.cursor = span || (label && lane.foldable) ? "pointer" : "";
    if (span) {
      const length = duration(((span.open ? nowAt : span.end) - span.start) / 1000);
      showTooltip(event, h(".row", swatch(span.color ?? colorNamed(span.name)), h("b.label", span.name), h("b", length)),
        h(".muted", `${lane.name} · ${at(span.start)} to ${span.open ? "now, and still open" : at(span.end)}`),
        span.details?.map((line) => h("div", line)), span.error && h(".critical-text", span.error));
    } else if (band) {
      showTooltip(event, h(".row", h("b.label", band.name), levelText(band, level)), h(".muted", `${lane.name} · ${at(this.frame.timeAt(this.pixelOf(event)))}`));
    } else if (label) {
      showTooltip(event, h("b", lane.name), h("div", lane.note), lane.foldable && h(".muted", lane.folded ? "Click to see each phase." : "Click to see only how many are open."));
    } else hideTooltip();
  }

  press(event) {
    if (!this.frame || event.button) return;
    this.drag = { from: this.pixelOf(event), last: this.pixelOf(event), pans: event.shiftKey, moved: false };
    event.target.setPointerCapture(event.pointerId);
  }

  move(event) {
    const { drag, frame } = this, pixel = this.pixelOf(event);
    if (!drag) return frame && this.describe(event);
    drag.moved ||= Math.abs(pixel - drag.from) >= DRAG_PIXELS;
    if (!drag.moved) return;
    hideTooltip();
    if (drag.pans) {
      frame.range = this.range ?? frame.range;
      this.adjust(1, null, (drag.last - pixel) / (frame.width - frame.left));
      drag.last = pixel;
      return;
    }
    drag.ends = [drag.from, pixel].map((each) => Math.max(frame.left, Math.min(frame.width, each))).sort((one, other) => one - other);
    Object.assign(this.selection.style, { left: `${drag.ends[0]}px`, width: `${drag.ends[1] - drag.ends[0]}px` });
    this.selection.hidden = false;
  }

  release(event) {
    const { drag, frame } = this;
    this.drag = null;
    this.selection.hidden = true;
    if (drag?.ends?.[1] > drag?.ends?.[0]) {
      const [low, high] = drag.ends.map(frame.timeAt);
      return this.show([low, Math.max(high, low + SHORTEST_MS)]);
    }
    if (!drag || drag.moved) return;
    const { lane, label, span } = this.find(event);
    if (event.target === this.ruler && drag.from >= frame.left) this.onStep?.(frame.timeAt(drag.from));
    if (span) this.onSpan?.((this.selected = span), lane);
    if (label && !this.unfolded.delete(lane.name)) this.unfolded.add(lane.name);
    this.arrange();
  }

  wheel(event) {
    const sideways = event.shiftKey ? event.deltaX + event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : 0;
    if (!this.frame || !(event.ctrlKey || event.metaKey || sideways)) return;
    event.preventDefault();
    this.frame.range = this.range ?? this.frame.range;
    if (sideways) this.adjust(1, null, sideways / this.frame.width);
    else this.adjust(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 150), this.frame.timeAt(this.pixelOf(event)));
  }

  key(event) {
    const move = { w: [0.7], s: [1.4], a: [1, null, -0.15], d: [1, null, 0.15] }[event.key];
    if (move && this.frame && !event.ctrlKey && !event.metaKey) this.adjust(...move);
  }
}
