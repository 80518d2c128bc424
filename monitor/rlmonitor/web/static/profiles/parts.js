// What the three kinds of profile share.
import { fill, h, swatch, table } from "../lib/dom.js";
import { count, duration, number } from "../lib/format.js";

const MORE_ROWS = 200;

export const micros = (us) => (us ? duration(us / 1e6) : "0");
export const nanos = (ns) => micros(ns / 1000);

const UNITS = [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"]];
export const unitOf = (bytes) => UNITS.find(([least]) => bytes >= least) ?? [1, "B"];
export const size = (bytes) => (bytes == null ? "–" : `${number(bytes / unitOf(bytes)[0])} ${unitOf(bytes)[1]}`);

export const labelOf = ({ role, rank, device }) => [role, rank !== null && `rank ${rank}`, device].filter(Boolean).join(" · ");
export const titleOf = (worker) => labelOf(worker) + (worker.step === null ? "" : ` · step ${worker.step}`);

export const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
export const highest = (items, valueOf) => items.reduce((best, item) => (valueOf(item) > valueOf(best) ? item : best));

export const hint = (...text) => h("span.muted", text);
export const action = (label, onclick) => h("button.link", { onclick }, label);
export const legend = (parts) => h(".legend", parts.map(({ color, label }) => h("span", swatch(color), label)));

/** A name of any length on one line, and whole under the pointer. */
export const clipped = (name, content = name) => h(".one-line", { title: name }, content);

/** From [share, colour] pairs. */
export const bar = (parts) => h(".bar", parts.map(([share, background]) => h("i", { style: { width: `${100 * share}%`, background } })));

export function select(label, options, chosen, onChoose) {
  const listed = options.map((text, place) => h("option", { selected: place === chosen }, text));
  return h("label", label, h("select", { "aria-label": label, onchange: (event) => onChoose(event.target.selectedIndex) }, listed));
}

/** `draw(items)` of the first few, and of more on request. */
export function firstFew(items, shown, draw, more = MORE_ROWS) {
  const element = h("div");
  const show = (length) => {
    const rest = items.length - length, label = rest > more ? `Show ${more} more of ${count(rest)}` : `Show ${count(rest)} more`;
    return fill(element, draw(items.slice(0, length)), rest > 0 && h("button.more", { onclick: () => show(length + more) }, label));
  };
  return show(shown);
}

export const longTable = (headings, items, rowOf, shown = 10) => firstFew(items, shown, (some) => table(headings, some.map(rowOf)));

/** A canvas that `draw(width)` paints whenever its width or the theme changes, for as long as it is in the page. */
export function painted(canvas, draw) {
  const repaint = () => (canvas.isConnected ? canvas.clientWidth && draw(canvas.clientWidth) : removeEventListener("themechange", repaint));
  new ResizeObserver(repaint).observe(canvas);
  addEventListener("themechange", repaint);
  return canvas;
}
