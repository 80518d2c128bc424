// Arithmetic over lists.

export const isNumber = (value) => typeof value === "number";
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const sum = (items, valueOf = (item) => item) => items.reduce((total, item) => total + valueOf(item), 0);

/** The first item with the highest value, or undefined if there is no item. */
export const highest = (items, valueOf) => items.reduce((best, item) => (valueOf(item) > valueOf(best) ? item : best), items[0]);

export const nearestIndex = (values, wanted) => values.reduce((best, value, index) => (Math.abs(value - wanted) < Math.abs(values[best] - wanted) ? index : best), 0);

/** Of those that are numbers, or null if none is. */
export function mean(values) {
  const known = values.filter(isNumber);
  return known.length ? sum(known) / known.length : null;
}
