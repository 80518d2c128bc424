// A response, token by token. Only the blocks near the view have an element for each token; the rest are plain text.
import { painted, prepare, rule, theme } from "../lib/canvas.js";
import { fill, h } from "../lib/dom.js";
import { hideTooltip, showTooltip } from "../lib/tooltip.js";

const LEAST_IN_BLOCK = 120, MOST_IN_BLOCK = 500;
const STRIP_HEIGHT = 30, STRIP_FROM_TOKENS = 200;
const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\xa0\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/gu;
const WHITESPACE = { " ": "i.space", "\n": "i.newline", "\t": "i.tab" };

/** Characters that would be invisible, or would reorder their neighbours, are spelt out. */
const spelt = (text) => text.replace(UNSEEN, (character) => `‹${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}›`);

export function tokenElement(text) {
  if (text === "") return h("span.token.continued");
  return h("span.token", spelt(text).split(/( +|\n|\t)/).filter(Boolean).map((piece) => (WHITESPACE[piece[0]] ? h(WHITESPACE[piece[0]], piece) : piece)));
}

/** [first, end] pairs. A block ends with a line where it can, and never inside a character. */
function blocksOf(texts) {
  const starts = [0];
  for (let position = 1; position < texts.length; position++) {
    const size = position - starts.at(-1), text = texts[position];
    const ends = texts[position - 1].endsWith("\n") ? size >= LEAST_IN_BLOCK : size >= MOST_IN_BLOCK * (text[0] === " " ? 1 : 2);
    if (ends && text !== "") starts.push(position);
  }
  return starts.map((first, index) => [first, starts[index + 1] ?? texts.length]);
}

export class TokenView {
  /** `describe(position)` fills the tooltip. `isMarked(position)` underlines a token. */
  constructor(texts, { onChoose, describe, isMarked }) {
    Object.assign(this, { texts, isMarked, scale: null, chosen: null, spans: new Map(), positions: new WeakMap() });
    this.blocks = new Map(blocksOf(texts).map((range) => [h("div", this.plain(range)), range]));
    this.text = h(".tokens", { tabindex: 0, role: "group", "aria-label": "Tokens. The left and right arrows move between them." }, [...this.blocks.keys()]);
    this.strip = h("canvas.token-strip", { hidden: texts.length < STRIP_FROM_TOKENS, role: "img", "aria-label": "The whole response. Click to go to a token." });
    this.element = h("div", this.strip, this.text);
    const watcher = new IntersectionObserver((entries) => entries.forEach(({ target, isIntersecting }) => (isIntersecting ? this.open(target) : this.close(target))), { root: this.text, rootMargin: "400px" });
    for (const block of this.blocks.keys()) watcher.observe(block);
    painted(this.strip, () => this.drawStrip());

    const inText = ({ target }) => this.positions.get(target.closest(".token"));
    const inStrip = ({ offsetX }) => this.peaks?.[Math.floor(offsetX)];
    for (const [element, find] of [[this.text, inText], [this.strip, inStrip]]) {
      element.addEventListener("click", (event) => find(event) != null && onChoose(find(event)));
      element.addEventListener("pointermove", (event) => (find(event) == null ? hideTooltip() : showTooltip(event, describe(find(event)))));
      element.addEventListener("pointerleave", hideTooltip);
    }
    this.text.addEventListener("keydown", (event) => {
      const next = this.chosen + { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!(next >= 0 && next < texts.length) || event.altKey) return;
      event.preventDefault();
      onChoose(next);
    });
  }

  plain([first, end]) {
    return spelt(this.texts.slice(first, end).join(""));
  }

  open(block) {
    const [first, end] = this.blocks.get(block);
    if (this.spans.has(first)) return;
    fill(block, this.texts.slice(first, end).map((text, index) => {
      const span = tokenElement(text);
      this.spans.set(first + index, span);
      this.positions.set(span, first + index);
      this.paint(span, first + index);
      return span;
    }));
  }

  close(block) {
    const [first, end] = this.blocks.get(block);
    if (!this.spans.has(first)) return;
    for (let position = first; position < end; position++) this.spans.delete(position);
    fill(block, this.plain([first, end]));
  }

  paint(span, position) {
    const colour = this.scale?.colourOf(position) ?? "";
    span.style.backgroundColor = colour;
    span.classList.toggle("blank", !colour);
    span.classList.toggle("chosen", position === this.chosen);
    span.classList.toggle("marked", this.isMarked(position));
  }

  colour(scale) {
    this.scale = scale;
    for (const [position, span] of this.spans) this.paint(span, position);
    this.drawStrip();
  }

  choose(position) {
    this.spans.get(this.chosen)?.classList.remove("chosen");
    this.chosen = position;
    this.open([...this.blocks].find(([, [, end]]) => position < end)[0]);
    const span = this.spans.get(position), { scrollTop, clientHeight } = this.text;
    span.classList.add("chosen");
    const top = span.getBoundingClientRect().top - this.text.getBoundingClientRect().top;
    if (top < 0 || top > clientHeight - 24) this.text.scrollTop = scrollTop + top - clientHeight / 2;
    this.drawStrip();
  }

  /** Each pixel shows the most extreme of its tokens, and leads to it. */
  drawStrip() {
    const width = this.strip.clientWidth, { length } = this.texts;
    if (!width || !this.scale) return;
    const size = (position) => Math.abs(this.scale.valueOf(position) ?? 0);
    this.peaks = Array.from({ length: width }, (_, pixel) => {
      let peak = Math.floor((pixel * length) / width);
      for (let position = peak + 1; position < Math.floor(((pixel + 1) * length) / width); position++) peak = size(position) > size(peak) ? position : peak;
      return peak;
    });
    const context = prepare(this.strip, width, STRIP_HEIGHT), largest = Math.max(...this.peaks.map(size));
    this.peaks.forEach((peak, pixel) => {
      const height = largest && ((STRIP_HEIGHT - 4) * size(peak)) / largest;
      context.fillStyle = this.scale.colourOf(peak) || "transparent";
      context.fillRect(pixel, STRIP_HEIGHT - height, 1, height);
    });
    const at = Math.min(width - 1, ((this.chosen + 0.5) * width) / length);
    rule(context, theme().muted, at, 0, at, STRIP_HEIGHT);
  }
}
