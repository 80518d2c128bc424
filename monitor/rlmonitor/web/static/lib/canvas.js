// What all drawing on canvases shares.

export const BLUE = "#4470e6", ORANGE = "#e8833a", GREEN = "#22a58a", GREY = "#8791a5";
export const PALETTE = [BLUE, ORANGE, GREEN, "#a767d6", "#d9558c", "#2fa7cf", "#b09a1f", "#7d8aa5", "#6aa842", "#b5704f"];
export const colorOf = (index) => PALETTE[index % PALETTE.length];

const named = new Map();

/** A name keeps its colour while the page is open. */
export function colorNamed(name) {
  if (!named.has(name)) named.set(name, colorOf(named.size));
  return named.get(name);
}

let colors = null;
const painters = new WeakMap();

addEventListener("themechange", () => {
  colors = null;
  for (const element of document.querySelectorAll("[data-painted]")) painters.get(element)();
});

/** Calls `draw(width)` whenever the element's size or the theme changes, while it is shown. Returns the element. */
export function painted(element, draw) {
  const repaint = () => element.clientWidth && draw(element.clientWidth);
  painters.set(element, repaint);
  element.dataset.painted = "";
  new ResizeObserver(repaint).observe(element);
  return element;
}

/** The theme's colours. */
export function theme() {
  if (!colors) {
    const style = getComputedStyle(document.documentElement);
    const names = ["text", "muted", "grid", "line", "surface", "sunken", "accent", "critical", "warning", "good", "font"];
    colors = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
  }
  return colors;
}

/** A cleared context that draws in CSS pixels. */
export function prepare(canvas, width, height) {
  const ratio = devicePixelRatio;
  canvas.width = Math.round(width * ratio);
  canvas.height = Math.round(height * ratio);
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  context.font = `11px ${theme().font}`;
  context.textBaseline = "middle";
  context.lineJoin = "round";
  return context;
}

export function rule(context, color, x1, y1, x2, y2, dashes = []) {
  const snap = (value) => Math.round(value) + 0.5;
  context.strokeStyle = color;
  context.lineWidth = 1;
  context.setLineDash(dashes);
  context.beginPath();
  context.moveTo(snap(x1), snap(y1));
  context.lineTo(snap(x2), snap(y2));
  context.stroke();
  context.setLineDash([]);
}

/** The text, cut to fit. */
export function fitted(context, text, width) {
  const full = context.measureText(text).width;
  if (full <= width) return text;
  const kept = Math.floor((text.length * width) / full) - 2;
  return kept > 1 ? `${text.slice(0, kept)}…` : "";
}
