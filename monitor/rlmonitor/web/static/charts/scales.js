// Maps values to pixels, and chooses round values to label.
import { clock, count, day, number } from "../lib/format.js";
import { clamp } from "../lib/numbers.js";

const LARGEST = 1e300; // the difference of two such values is still finite

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.999);
}

function multiples(low, high, step, offset = 0) {
  const first = Math.ceil((low - offset) / step);
  const length = Math.min(200, Math.floor((high - offset) / step) - first + 1);
  return Array.from({ length }, (_, index) => (first + index) * step + offset);
}

function short(value, step) {
  const digits = Math.min(15, Math.max(1, Math.floor(Math.log10(Math.abs(value) || step)) - Math.floor(Math.log10(step)) + 1));
  const [size, suffix] = [[1e12], [1e9, "G"], [1e6, "M"], [1e4, "k"]].find(([least]) => Math.abs(value) >= least) ?? [];
  if (!suffix || digits > 4) return number(value, digits);
  return number(value / (suffix === "k" ? 1e3 : size), digits) + suffix;
}

function linearTicks(low, high, wanted, least = 0) {
  const step = Math.max(least, roundStep((high - low) / wanted));
  return multiples(low, high, step).map((value) => ({ value, label: short(value, step) }));
}

export function stepTicks(low, high, wanted) {
  const ticks = linearTicks(low, high, wanted, 1);
  return high - low < 5000 ? ticks.map(({ value }) => ({ value, label: count(value + 0) })) : ticks;
}

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const TIME_STEPS = [[SECOND, 1, 2, 5, 10, 15, 30], [MINUTE, 1, 2, 5, 10, 15, 30], [HOUR, 1, 2, 3, 6, 12]].flatMap(
  ([unit, ...sizes]) => sizes.map((size) => size * unit),
);

export function timeTicks(low, high, wanted) {
  const rough = (high - low) / wanted;
  const step = rough < SECOND / 2 ? roundStep(rough) : (TIME_STEPS.find((size) => size >= rough) ?? DAY * Math.ceil(rough / DAY));
  const offset = step >= HOUR ? new Date(low).getTimezoneOffset() * MINUTE : 0;
  const isMidnight = (value) => step >= HOUR && (value - offset) % DAY === 0;
  return multiples(low, high, step, offset).map((value) => ({ value, label: isMidnight(value) ? day(value) : clock(value, step) }));
}

/** For milliseconds since some start. Whole seconds stay seconds, so that evenly spaced ticks read evenly. */
export function elapsedTicks(low, high, wanted) {
  return linearTicks(low, high, wanted).map(({ value }) => ({ value, label: !value ? "0" : Math.abs(value) < SECOND ? `${number(value, 9)} ms` : `${number(value / SECOND, 9)} s` }));
}

/** With `log`, values that are not all above zero get a scale that is logarithmic on both sides of zero. */
export function valueScale(values, log, top, bottom) {
  let low = Infinity, high = -Infinity, smallest = Infinity;
  for (const value of values) {
    if (value === null) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
    if (value) smallest = Math.min(smallest, Math.abs(value));
  }
  if (low > high || (!low && !high)) [low, high] = [0, 1];
  const bounded = (value) => clamp(value, -LARGEST, LARGEST);
  [low, high] = [bounded(low), bounded(high)];
  if (high - low <= Math.abs(high) * 1e-12 + 1e-300) {
    const room = Math.abs(high) > 1e-290 ? Math.abs(high) * 0.1 : 1;
    [low, high] = [low - room, high + room];
  }
  const knee = Math.max(Math.min(smallest, high - low), (high - low) * 1e-12);
  const warp = !log ? bounded : low > 0 ? Math.log10 : (value) => Math.asinh(bounded(value) / knee);
  const margin = (warp(high) - warp(low)) * 0.06;
  const [from, to] = [warp(low) - margin, warp(high) + margin];
  const at = (value) => bottom - ((warp(value) - from) / (to - from)) * (bottom - top);
  const wanted = (bottom - top) / 22;
  const powers = log ? powerTicks(low, high, low > 0 ? low : knee, at) : [];
  return { at, ticks: powers.length > 1 ? powers : linearTicks(log ? low : from, log ? high : to, wanted) };
}

function powerTicks(low, high, least, at) {
  const powers = multiples(Math.log10(least), Math.log10(Math.max(high, -low)), Math.max(1, Math.floor(Math.log10(Math.max(high, -low) / least) / 50)));
  const values = [0, ...powers.flatMap((power) => [10 ** power, -(10 ** power)])].filter((value) => value >= low && value <= high);
  const spaced = [];
  for (const value of values) if (spaced.every((other) => Math.abs(at(other) - at(value)) > 22)) spaced.push(value);
  return spaced.map((value) => ({ value, label: short(value, Math.abs(value) || 1) }));
}
