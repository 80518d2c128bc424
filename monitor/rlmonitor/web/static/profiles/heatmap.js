// Layers by experts, coloured by each expert's load over its layer's mean.
import { stepTicks } from "../charts/scales.js";
import { BLUE, GREY, painted, prepare, theme } from "../lib/canvas.js";
import { h, ramp, swatch } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { clamp, mean } from "../lib/numbers.js";
import { hideTooltip, showTooltip } from "../lib/tooltip.js";
import { titleOf } from "./parts.js";

const COLD = BLUE, HOT = "#e2482f", UNUSED = GREY;
const SHADES = 16, LEFT = 52, RIGHT = 104, TOP = 24, TALLEST = 1200, LABELLED = 14;

export const times = (ratio) => `${ratio.toFixed(2)}×`;

/** Colours are full at `most` times the mean, and at that fraction of it. Hotter cells are drawn later, so none is hidden. */
function drawCells(context, tokens, means, most, across, down) {
  const shades = Array.from({ length: 2 * SHADES + 1 }, () => []), unused = [], gap = Math.min(across, down) > 6 ? 1 : 0;
  tokens.forEach((row, layer) => row.forEach((load, expert) => {
    const shade = Math.round(SHADES * clamp(Math.log(load / means[layer]) / Math.log(most), -1, 1));
    (load > 0 ? shades[shade + SHADES] : unused).push([expert, layer]);
  }));
  const paint = (cells, color, alpha) => {
    Object.assign(context, { fillStyle: color, globalAlpha: alpha });
    for (const [expert, layer] of cells) {
      const [x, y] = [Math.round(expert * across), Math.round(layer * down)];
      context.fillRect(LEFT + x, TOP + y, Math.max(1, Math.round((expert + 1) * across) - x - gap), Math.max(1, Math.round((layer + 1) * down) - y - gap));
    }
  };
  paint(unused, UNUSED, 0.55);
  shades.forEach((cells, place) => {
    paint(cells, theme().sunken, 1);
    paint(cells, place > SHADES ? HOT : COLD, (Math.abs(place - SHADES) / SHADES) * (place > SHADES ? 1 : 0.6));
  });
  context.globalAlpha = 1;
}

function drawMargins(context, { tokens, imbalance }, most, width, across, down) {
  const colors = theme(), layers = tokens.length, experts = tokens[0].length, edge = width - RIGHT + 12;
  const ticks = (length, wanted) => (length > 1 ? stepTicks(0, length - 1, wanted) : [{ value: 0, label: "0" }]);
  context.fillStyle = colors.muted;
  context.fillText("Expert", 0, TOP / 2);
  context.fillText("Imbalance", edge, TOP / 2);
  imbalance.forEach((ratio, layer) => {
    const y = TOP + layer * down, height = Math.min(10, Math.max(1, down - 2));
    context.globalAlpha = 0.55;
    context.fillRect(edge, y + (down - height) / 2, Math.max(1, ((ratio - 1) / (most - 1)) * (down >= LABELLED ? 46 : 88)), height);
    context.globalAlpha = 1;
    if (down >= LABELLED) context.fillText(times(ratio), edge + 52, y + down / 2);
  });
  for (const { value, label } of ticks(layers, (layers * down) / 24)) context.fillText(value ? label : "Layer 0", value ? LEFT - 8 - context.measureText(label).width : 0, TOP + (value + 0.5) * down + (down < LABELLED ? 3 : 0));
  context.textAlign = "center";
  for (const { value, label } of ticks(experts, (experts * across) / 44)) context.fillText(label, LEFT + (value + 0.5) * across, TOP / 2);
}

export function heatmapView(heatmap, most) {
  const { tokens } = heatmap, means = tokens.map(mean);
  const down = Math.min(TALLEST / tokens.length, Math.max(6, Math.min(32, Math.floor(540 / tokens.length)))), height = TOP + Math.ceil(down * tokens.length) + 4;
  const acrossOf = (width) => (width - LEFT - RIGHT) / tokens[0].length;
  const onpointermove = (event) => {
    const layer = Math.floor((event.offsetY - TOP) / down), expert = Math.floor((event.offsetX - LEFT) / acrossOf(canvas.clientWidth)), load = tokens[layer]?.[expert];
    if (load === undefined) return hideTooltip();
    showTooltip(event, h("b", `Layer ${layer} · expert ${expert}`), h("div", `${count(load)} tokens`, means[layer] > 0 && `, ${times(load / means[layer])} the mean`),
      h(".muted", `The layer's imbalance is ${times(heatmap.imbalance[layer])}`));
  };
  const canvas = h("canvas", { role: "img", "aria-label": `Expert load of ${titleOf(heatmap)}`, style: { height: `${height}px` }, onpointermove, onpointerleave: hideTooltip });
  painted(canvas, (width) => {
    const context = prepare(canvas, width, height);
    drawCells(context, tokens, means, most, acrossOf(width), down);
    drawMargins(context, heatmap, most, width, acrossOf(width), down);
  });
  const key = h(".caption.muted", h("span", "Load over the layer's mean"), h("span", `${number(1 / most, 2)}×`, ramp([`${COLD}99`, "transparent", HOT]), `${number(most, 3)}×`),
    h("span", swatch(`${UNUSED}8c`), "No tokens"));
  return h("figure.card.heatmap", canvas, key);
}
