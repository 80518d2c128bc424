// The foot of a run's page: its own metrics, its attempts, its configuration, and what went wrong or missing.
import { matcher, searchBox } from "../lib/controls.js";
import { empty, fill, h, section, stateLabel, table } from "../lib/dom.js";
import { count, duration, moment, number, phrase } from "../lib/format.js";
import { sum } from "../lib/numbers.js";

const LISTED = 200;

/** The upper bound of the bucket that holds a quantile. */
function quantile(buckets, total, share) {
  let seen = 0;
  return buckets.find(([, inside]) => (seen += inside) >= share * total)?.[0];
}

function histogram({ buckets, value }) {
  const total = sum(buckets, ([, inside]) => inside), most = Math.max(...buckets.map(([, inside]) => inside));
  const bars = buckets.map(([bound, inside]) => h("i", { title: `${count(inside)} up to ${number(bound)}`, style: { height: `${(100 * inside) / most}%` } }));
  const [median, high] = [0.5, 0.99].map((share) => number(quantile(buckets, total, share)));
  return h(".histogram", h("span.bars", bars), `${count(total)} values · mean ${number(value / total)} · p50 ≤ ${median} · p99 ≤ ${high}`);
}

/** A table under a search box. `show(rows)` takes [text to search, () => cells] pairs. */
function searchable(title, headings, nothing) {
  const body = h(".tall");
  let search = "", rows = [];
  const show = (latest) => {
    const matches = matcher(search), found = (rows = latest).filter(([text]) => matches(text));
    const cut = found.length > LISTED && h("p.muted", `The first ${LISTED} of ${count(found.length)}. Search for the others.`);
    const scrolled = body.firstChild?.scrollTop ?? 0;
    fill(body, found.length ? table(headings, found.slice(0, LISTED).map(([, cells]) => cells())) : empty(nothing), cut);
    body.firstChild.scrollTop = scrolled;
    element.hidden = !rows.length;
  };
  const element = section([title, searchBox(`Search ${title.toLowerCase()}`, "", (text) => ((search = text), show(rows)))], body);
  element.hidden = true;
  return { element, show };
}

export function metricsSection() {
  const { element, show } = searchable("Metrics", ["Name", "Labels", "Kind", ">Value"], "No metric matches");
  const row = (metric) => {
    const labels = Object.entries(metric.labels).map(([name, value]) => `${name}=${value}`).join(", ");
    return [`${metric.name} ${labels}`, () => [h("code", metric.name), labels, metric.kind, metric.kind === "histogram" ? histogram(metric) : number(metric.value, 6)]];
  };
  return { element, show: (metrics) => show(metrics.map(row)) };
}

function settingsOf(config, prefix = "") {
  return Object.entries(config).flatMap(([name, value]) => {
    const nested = value && typeof value === "object" && !Array.isArray(value) && Object.keys(value).length;
    return nested ? settingsOf(value, `${prefix}${name}.`) : [[prefix + name, JSON.stringify(value)]];
  });
}

export function configSection() {
  const { element, show } = searchable("Configuration", ["Setting", "Value"], "No setting matches");
  return { element, show: (config) => show(settingsOf(config).map(([name, value]) => [`${name} ${value}`, () => [h("code", name), h("code", value)]])) };
}

export function attemptsSection(attempts) {
  const rows = attempts.map((each) => [
    each.attempt,
    stateLabel(each.state),
    each.first_step == null ? "–" : `${count(each.first_step)} to ${count(each.step)}`,
    moment(each.started_ns),
    duration(Math.max(0, (each.end?.time_ns ?? each.heard_ns) - each.started_ns) / 1e9),
    each.leader?.host,
    each.end?.reason || each.lost_because,
  ]);
  return rows.length > 0 && section("Attempts", table(["Attempt", "State", "Steps", "Started", "Lasted", "Host", "Ending"], rows.reverse()));
}

export function tracebackSection(attempt) {
  const text = attempt?.end?.traceback || attempt?.other_failure?.traceback;
  return text ? section("Traceback", h("pre.card.traceback", text)) : null;
}

export function droppedSection(byReason) {
  const rows = Object.entries(byReason).map(([reason, records]) => [phrase(reason), count(records)]);
  return rows.length > 0 && h("div", { id: "dropped" }, section("Dropped records", table(["Reason", ">Records"], rows)));
}
