// Builds elements. Strings always become text, never markup.

export const main = document.querySelector("main");

/** h("a.button", {href, onclick, style: {width}}, ...children). Children that are null or false are left out. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  return fill(element, content);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** The one exception, for the runbooks and formulas that the server renders. No text of a run's is in those. */
export const serverMarkup = (selector, markup) => Object.assign(h(selector), { innerHTML: markup });

const drawnFrom = new WeakMap();

/** Redraws only when `data` has changed, so that polling keeps selections, focus and scrolling. */
export function update(element, data, draw) {
  const text = JSON.stringify(data);
  if (drawnFrom.get(element) !== text) fill(element, draw(data));
  drawnFrom.set(element, text);
  return element;
}

export function section(title, ...content) {
  const [first, ...beside] = [title].flat();
  return h("section", h(".section-head", h("h2", first), beside), content);
}

export const empty = (title, ...advice) => h(".empty", h("h3", title), h("p", advice));
export const muted = (...content) => h("span.muted", content);
/** How to use the pointer. A narrow window leaves it out. */
export const hint = (text) => h("span.muted.hint", text);
export const note = (...content) => h("p.note", content);
export const remark = (text) => h("p.remark", text);
export const stateLabel = (state, reason) => h(`span.state.${state}`, { title: reason }, state);
export const badge = (kind, text) => h(`span.badge.${kind}`, text);
export const swatch = (color) => h("span.swatch", { style: { background: color } });
export const legend = (parts) => h(".legend", parts.map(({ color, label }) => h("span", { title: label }, color && swatch(color), label)));
export const ramp = (colors) => h("i.ramp", { style: { backgroundImage: `linear-gradient(to right, ${colors.join(", ")})` } });

/** A heading that starts with ">" has its column aligned to the right. */
export function table(headings, rows) {
  const aligned = (tag, column) => (headings[column].startsWith?.(">") ? `${tag}.number` : tag);
  const head = headings.map((heading, column) => h(aligned("th", column), heading.replace?.(/^>/, "") ?? heading));
  const body = rows.map((cells) => h("tr", cells.map((cell, column) => h(aligned("td", column), cell))));
  return h(".card.scroll", h("table", h("thead", h("tr", head)), h("tbody", body)));
}

/** A row of figures, from [label, value] pairs. Those with no value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null);
  return h("dl.facts", known.map(([label, value]) => h("div", h("dt", label), h("dd", value))));
}
