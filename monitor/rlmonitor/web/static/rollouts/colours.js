// The six ways to colour tokens, and their legends.
import { h, ramp, swatch } from "../lib/dom.js";
import { number } from "../lib/format.js";

const BLUE_RGB = "68 132 240", ORANGE_RGB = "236 112 44", VIOLET_RGB = "160 96 224";
const STRONGEST = 0.55;

/** `least` keeps small values pale, however small the rollout's largest is. */
export const MEASURES = {
  mask: { label: "Action mask" },
  logprob: { label: "Log-probability", needs: "log-probabilities", above: VIOLET_RGB, below: VIOLET_RGB, least: 1 },
  advantage: { label: "Advantage", needs: "a reward", above: BLUE_RGB, below: ORANGE_RGB, least: 1, balanced: true },
  kl: { label: "KL", needs: "the reference model's log-probabilities", above: VIOLET_RGB, below: ORANGE_RGB, least: 0.001 },
  gap: { label: "Sampler gap", needs: "the sampler's and the trainer's log-probabilities", above: ORANGE_RGB, below: ORANGE_RGB, least: 0.01 },
  objective: { label: "Objective", needs: "an advantage", above: BLUE_RGB, below: ORANGE_RGB, least: 1, balanced: true },
};

const tint = (colour, share) => `rgb(${colour} / ${(STRONGEST * share).toFixed(3)})`;

function maskScale(mask) {
  const written = tint(BLUE_RGB, 0.45);
  return {
    valueOf: (position) => Number(mask?.[position] ?? true),
    colourOf: (position) => (mask?.[position] ?? true ? written : ""),
    legend: [h("span", swatch(written), mask ? "The model wrote it" : "No mask is stored, so every token counts as the model's"), mask && h("span", swatch("var(--line)"), "Given to it, as by a tool")],
  };
}

/** {valueOf(position), colourOf(position), legend}. A few extreme tokens don't wash out the rest. */
export function scaleOf(measure, arrays, mask) {
  if (measure === "mask") return maskScale(mask);
  const { above, below, least, balanced } = MEASURES[measure], values = arrays[measure];
  const known = values.filter((value) => value !== null), sizes = Float64Array.from(known, Math.abs).sort();
  const limit = Math.max(least, sizes[Math.ceil(0.97 * (sizes.length - 1))]);
  const colour = (value) => (value === null ? "" : tint(value < 0 ? below : above, Math.min(1, Math.abs(value) / limit)));
  const low = balanced || known.some((value) => value < 0) ? -limit : 0, high = balanced || !low || known.some((value) => value > 0) ? limit : 0;
  const end = (value, beyond) => (value && sizes.at(-1) > limit ? beyond : "") + number(value, 2).replace("-", "−");
  const stops = [low, ...(low && high ? [0] : []), high].map(colour);
  return {
    valueOf: (position) => values[position],
    colourOf: (position) => colour(values[position]),
    legend: [
      h("span", end(low, "≤ "), ramp(stops), end(high, "≥ ")),
      known.length < values.length && h("span", "Grey tokens have no value"),
    ],
  };
}
