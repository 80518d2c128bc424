// Where charts get their points: from the server, or from the report that they are part of.
import { api, embedded } from "../lib/api.js";

const KEYS_A_REQUEST = 12;
export const EMPTY_CURVE = { steps: [], times: [], values: [], nonfinite: {} };

/** A number, or the name of what is not finite. */
export const valueIn = (curve, index) => curve.nonfinite[index] ?? curve.values[index];

export async function loadCurves(lines, { axis, range, untilAttempt }) {
  if (embedded) return lines.map(({ key }) => (Object.hasOwn(embedded.curves, key) ? embedded.curves[key] : EMPTY_CURVE));
  const curves = new Map(), requests = [];
  for (const run of new Set(lines.map((line) => line.run))) {
    const own = lines.filter((line) => line.run === run);
    while (own.length) {
      const some = own.splice(0, KEYS_A_REQUEST);
      const query = { run, key: some.map((line) => line.key), axis, low: range?.[0], high: range?.[1], until_attempt: untilAttempt };
      requests.push(api("curves", query).then((found) => some.forEach((line, index) => curves.set(line, found[index]))));
    }
  }
  await Promise.all(requests);
  return lines.map((line) => curves.get(line));
}
