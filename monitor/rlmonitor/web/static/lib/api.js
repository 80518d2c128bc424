// Talks to the server, and keeps the view's state in the address. Every URL is relative, for path prefixes.
import { capitalized } from "./format.js";

/** The data of an offline report, or null on a served page. */
export const embedded = JSON.parse(document.getElementById("embedded")?.textContent ?? "null");

export class ApiError extends Error {
  /** `status` is 0 when nothing answered. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** An array repeats its name, and null leaves it out. */
export function link(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return `./${path}${text && "?"}${text.replaceAll("%2F", "/")}`;
}

/** A range of Unix milliseconds, as the API takes it. */
export const inNanoseconds = (range) => (range ? { start_ns: BigInt(Math.round(range[0] * 1e3)) * 1000n, end_ns: BigInt(Math.round(range[1] * 1e3)) * 1000n } : { start_ns: null, end_ns: null });

export const parameter = (name) => new URLSearchParams(location.search).get(name);
export const numberParameter = (name) => (Number.isFinite(parseFloat(parameter(name))) ? parseFloat(parameter(name)) : null);

/** Puts values into the address, so that it can be shared. */
export function remember(values) {
  if (embedded) return;
  const query = new URLSearchParams(location.search);
  const kept = Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)]));
  history.replaceState(null, "", link(location.pathname.split("/").pop(), { ...kept, ...values }) + location.hash);
}

export function api(path, query) {
  return embedded ? Promise.resolve(embedded[path]) : send("GET", path, query);
}

export async function send(method, path, query, body) {
  const headers = { "X-Requested-With": "rlmonitor", ...(body && { "Content-Type": "application/json" }) };
  const request = { method, headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(30_000) };
  let response, content;
  try {
    response = await fetch(link(`api/v1/${path}`, query), request);
    content = await response.json();
  } catch {
    const status = response?.status === 500 ? 500 : 0;
    throw new ApiError(status ? "The server failed to answer. Its log says why." : "The connection to the server is lost.", status);
  }
  if (response.status === 401) location.assign(link("login", { next: location.pathname.split("/").pop() + location.search }));
  if (!response.ok) throw new ApiError(content.detail, response.status);
  return content;
}

/** The message of a request that the server refused. Any other failure is thrown on. */
export function refusal(error) {
  if (![400, 404, 413, 422].includes(error.status)) throw error;
  return `${capitalized(error.message)}.`;
}

const banner = document.getElementById("trouble");

export function showTrouble(error, retrying = false) {
  const outlook = retrying && !error.status ? " What you see may be out of date. Trying again…" : "";
  banner.textContent = capitalized(error.message) + outlook;
  banner.hidden = false;
}

const failing = new Set();

/** Runs `work` now and then again and again, while the tab is in view. Slow work is run less often. */
export async function poll(work, seconds = 2) {
  do {
    const began = performance.now();
    try {
      await work();
      failing.delete(work);
      if (!failing.size) banner.hidden = true;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      failing.add(work);
      showTrouble(error, true);
    }
    const pause = Math.max(seconds * 1000, Math.min(5 * (performance.now() - began), 10_000));
    await new Promise((resolve) => setTimeout(resolve, failing.has(work) ? 2000 : pause));
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  } while (!embedded);
}

/** Wraps `work`, so that one call runs at a time, and the calls made meanwhile become one. */
export function oneAtATime(work) {
  let busy = false, again = false;
  return async () => {
    if (busy) return void (again = true);
    busy = true;
    try {
      do {
        again = false;
        await work();
      } while (again);
    } finally {
      busy = false;
    }
  };
}
