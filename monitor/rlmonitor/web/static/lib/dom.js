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

export const empty = (title, ...hint) => h(".empty", h("h3", title), h("p", hint));
export const badge = (kind, text) => h(`span.badge.${kind}`, text);
export const swatch = (color) => h("span.swatch", { style: { background: color } });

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
      for (const button of buttons) button.setAttribute("aria-pressed", button === event.currentTarget);
      onChoose(value);
    };
    return h("button", { "aria-pressed": String(value === chosen), onclick }, label);
  });
  return h(".choice", { role: "group" }, buttons);
}
