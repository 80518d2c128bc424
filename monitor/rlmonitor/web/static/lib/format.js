// Numbers and times as people read them.

const grouped = new Intl.NumberFormat("en-US");
export const count = (value) => (value == null ? "–" : grouped.format(value));
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** Strings, such as "NaN", pass through. */
export function number(value, digits = 4) {
  if (typeof value !== "number") return value ?? "–";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e9)) return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  return size >= 1000 && digits <= 6 ? count(Math.round(value)) : String(Number(value.toPrecision(digits)));
}

export const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;

export function duration(seconds) {
  if (seconds == null) return "–";
  if (seconds > 0 && seconds < 1e-3) return `${number(seconds * 1e6, 3)} µs`;
  if (seconds < 0.9995) return `${number(seconds * 1000, 3)} ms`;
  if (seconds < 100) return `${number(seconds, 3)} s`;
  if (seconds < 6000) return `${number(seconds / 60, 2)} min`;
  return seconds < 48 * 3600 ? `${(seconds / 3600).toFixed(1)} h` : `${(seconds / 86400).toFixed(1)} days`;
}

export function ago(timeNs) {
  const seconds = (Date.now() - timeNs / 1e6) / 1000;
  if (seconds < 10) return "just now";
  const [size, unit] = seconds < 60 ? [1, "s"] : seconds < 3600 ? [60, "min"] : seconds < 172800 ? [3600, "h"] : [86400, "days"];
  return `${Math.floor(seconds / size)} ${unit} ago`;
}

const two = (value) => String(value).padStart(2, "0");
const days = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric" });
export const day = (ms) => days.format(ms);

/** Local time, as finely as `resolutionMs` calls for. */
export function clock(ms, resolutionMs = 1000) {
  const digits = resolutionMs < 1 ? 6 : 3, rounded = resolutionMs < 1000 ? Number(ms.toFixed(digits - 3)) : ms, date = new Date(rounded);
  const seconds = resolutionMs < 60_000 ? `:${two(date.getSeconds())}` : "";
  const fraction = resolutionMs < 1000 ? ((rounded % 1000) / 1000).toFixed(digits).slice(1) : "";
  return `${two(date.getHours())}:${two(date.getMinutes())}${seconds}${fraction}`;
}

export const moment = (timeNs) => (timeNs ? `${day(timeNs / 1e6)}, ${clock(timeNs / 1e6)}` : null);

export const fileName = (run) => run.replace(/[^\w.-]+/g, "-");

/** A first word with a slash in it is a run's name or a key, and keeps its case. */
export const capitalized = (text) => text.replace(/^[a-z](?!\S*\/)/, (letter) => letter.toUpperCase());

const PHRASES = { nonfinite: "Non-finite values" };
export const phrase = (name) => (Object.hasOwn(PHRASES, name) ? PHRASES[name] : capitalized(name.replaceAll("_", " ")));

/** Seconds until a run's last step, or null if that is not known. */
export function remaining(run) {
  const known = run.state === "running" && run.total_steps && run.seconds_per_step && run.step != null;
  return known ? Math.max(0, run.total_steps - run.step) * run.seconds_per_step : null;
}
