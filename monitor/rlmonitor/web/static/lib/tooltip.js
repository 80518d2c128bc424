// One box that follows the pointer, and one menu that stays where it was opened.
import { fill, h, swatch } from "./dom.js";

const tooltip = document.body.appendChild(h(".tooltip", { role: "tooltip", hidden: true }));
const menu = document.body.appendChild(h(".tooltip.menu", { role: "menu", hidden: true }));

function place(box, event, content) {
  fill(box, content).hidden = false;
  const { width, height } = box.getBoundingClientRect();
  const left = event.clientX + 16 + width < innerWidth ? event.clientX + 14 : event.clientX - width - 14;
  box.style.left = `${Math.max(4, left)}px`;
  box.style.top = `${Math.max(4, Math.min(event.clientY + 12, innerHeight - height - 8))}px`;
}

export function showTooltip(event, ...content) {
  if (menu.hidden) place(tooltip, event, content);
}

/** A line of a tooltip. `color` may be null. */
export const tooltipRow = (color, label, ...figures) => h(".row", color && swatch(color), h("span.label", label), figures);

export function hideTooltip() {
  tooltip.hidden = true;
}

export function showMenu(event, ...content) {
  hideTooltip();
  place(menu, event, content);
}

addEventListener("pointerdown", (event) => (menu.hidden ||= !menu.contains(event.target)), true);
addEventListener("keydown", (event) => (menu.hidden ||= event.key === "Escape"));
addEventListener("scroll", () => (menu.hidden = tooltip.hidden = true));
