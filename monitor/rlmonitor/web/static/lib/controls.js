// What people click and type into.
import { fill, h, muted } from "./dom.js";
import { count } from "./format.js";

/** `name` is read out in place of a label that is only a sign. */
export const button = (label, onclick, name) => h("button", { onclick, "aria-label": name }, label);
export const linkButton = (label, onclick) => h("button.link", { onclick }, label);

export function searchBox(placeholder, value, onInput) {
  const oninput = (event) => onInput(event.target.value);
  return h("input", { type: "search", placeholder, "aria-label": placeholder, value, oninput });
}

/** Whether a text has every word of a search, in any case. */
export function matcher(search) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

/** Buttons of which one is pressed, from {value: label}. */
export function choice(options, chosen, onChoose) {
  const buttons = Object.entries(options).map(([value, label]) => {
    const onclick = (event) => {
      for (const each of buttons) each.setAttribute("aria-pressed", each === event.currentTarget);
      onChoose(value);
    };
    return h("button", { "aria-pressed": String(value === chosen), onclick }, label);
  });
  return h(".choice", { role: "group" }, buttons);
}

export function select(label, options, chosen, onChoose) {
  const listed = options.map((text, place) => h("option", { selected: place === chosen }, text));
  return h("label", label, h("select", { "aria-label": label, onchange: (event) => onChoose(event.target.selectedIndex) }, listed));
}

/** `draw(items)` of the first few, and of more on request. */
export function firstFew(items, shown, draw, more = 200) {
  const element = h("div");
  const show = (length) => {
    const rest = items.length - length, label = rest > more ? `Show ${more} more of ${count(rest)}` : `Show ${count(rest)} more`;
    return fill(element, draw(items.slice(0, length)), rest > 0 && h("button.more", { onclick: () => show(length + more) }, label));
  };
  return show(shown);
}

/** A column's heading. `order` is "ascending" or "descending" if the rows are sorted by it. */
export const sortHeading = (selector, title, order, onclick) => h(selector, { "aria-sort": order }, h("button.sort", { onclick }, title));

/** Earlier and later pages of a list. */
export function pager({ offset, size, shown, total, exact = true }, onTurn) {
  const range = `${count(offset + 1)}–${count(offset + shown)} of ${exact ? "" : "about "}${count(total)}`;
  return h(".controls.pager", muted(range),
    h("button", { disabled: offset === 0, onclick: () => onTurn(Math.max(0, offset - size)) }, "Previous"),
    h("button", { disabled: shown < size || (exact && offset + size >= total), onclick: () => onTurn(offset + size) }, "Next"));
}
