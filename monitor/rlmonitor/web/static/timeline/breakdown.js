// Where the time of one step went.
import { colorNamed } from "../lib/canvas.js";
import { linkButton } from "../lib/controls.js";
import { empty, h, muted, swatch, table } from "../lib/dom.js";
import { clock, count, duration, number, percent } from "../lib/format.js";

const part = (title, aside, content) => h("div", h("h3", title, muted(aside)), content);

function sharesOf({ lane, shares, outside_seconds }, seconds, idle) {
  const parts = shares.map((share) => ({ ...share, color: colorNamed(share.name) }));
  if (outside_seconds > seconds / 1000) parts.push({ name: "In no phase", seconds: outside_seconds, color: "var(--line)" });
  const bar = h(".shares", parts.map((each) => h("i", { title: each.name, style: { flexGrow: each.seconds / seconds, background: each.color } })));
  const rows = parts.map((each) => [[swatch(each.color), each.name], duration(each.seconds), percent(each.seconds / seconds)]);
  if (idle) rows.push([`Devices idle, as a mean of ${count(idle.devices)}`, duration(idle.share * seconds), percent(idle.share)]);
  const card = table(["Phase", ">Time", ">Share"], rows);
  card.prepend(bar);
  return part("Each phase's share", `on ${lane}`, card);
}

function spreadsOf({ spreads }, onLane) {
  const rows = spreads.map((each) => {
    const ratio = each.slowest_seconds / each.median_seconds;
    return [each.name, linkButton(each.slowest_lane, () => onLane(each.slowest_lane)), duration(each.slowest_seconds),
      [duration(each.median_seconds), muted(` of ${count(each.lanes)}`)], h(ratio > 1.25 ? "b.warning-text" : "span", ratio < Infinity ? `${number(ratio, 3)}×` : "–")];
  });
  return rows.length > 0 && part("The slowest lane", "against its peers", table(["Phase", "Slowest", ">Its time", ">Median", ">Ratio"], rows));
}

function tailsOf({ tails }, seconds) {
  const rows = tails.map((each) => [[each.name, muted(` ${count(each.count)} on ${each.role}`)],
    ...[each.median_seconds, each.p90_seconds, each.longest_seconds].map(duration), [duration(each.waiting_seconds), muted(` ${percent(each.waiting_seconds / seconds)}`)]]);
  return rows.length > 0 && part("The long tail of generation", "", table(["Phase", ">Median", ">p90", ">Longest", ">Wait for the last tenth"], rows));
}

function trajectoriesOf({ trajectories }, onSpan) {
  const rows = trajectories.map((each) => [linkButton(each.name, () => onSpan(each)), each.lane, clock(each.start, 1), duration((each.end - each.start) / 1000)]);
  return rows.length > 0 && h(".trajectories", part("The longest trajectories", "", table(["Trajectory", "Lane", ">Began", ">Time"], rows)));
}

/** `idle` is {share, devices}, or null. */
export function breakdownView({ breakdown, range, names, idle }, { onLane, onSpan }) {
  names.forEach(colorNamed);
  const seconds = (range[1] - range[0]) / 1000;
  if (breakdown.lane === null) return h(".card", empty("No phases in this step"));
  return h(".breakdown", sharesOf(breakdown, seconds, idle), spreadsOf(breakdown, onLane), tailsOf(breakdown, seconds), trajectoriesOf(breakdown, onSpan));
}
