// A timeline profile: every role and rank on one clock, and where the devices' time went.
import { linkButton, select } from "../lib/controls.js";
import { facts, fill, h, muted, section } from "../lib/dom.js";
import { count, moment, percent } from "../lib/format.js";
import { sum } from "../lib/numbers.js";
import { drawnRange, PARTS, rangeOf } from "./lanes.js";
import { lanesView } from "./lanes_view.js";
import { bar, clipped, longTable, micros, nanos, titleOf } from "./parts.js";

const KERNEL_NOISE = /^void |\(anonymous namespace\)::|at::native::/g;

const deviceTime = (timed) => sum(PARTS, ({ key }) => timed[key]);
const split = (timed) => (deviceTime(timed) ? bar(PARTS.map(({ key, color }) => [timed[key] / deviceTime(timed), color])) : muted("No device activity"));
const withShare = (us, whole) => (whole ? [micros(us), h("span.share", percent(us / whole))] : "–");

function summary({ origin_ns, result: { captures, end_ns } }) {
  const whole = sum(captures, deviceTime);
  const shares = PARTS.map(({ key, label }) => [label, whole ? percent(sum(captures, (capture) => capture[key]) / whole) : null]);
  const began = captures.some(({ clock }) => clock === "epoch") ? moment(origin_ns) : null;
  return facts([["Captures", count(captures.length)], ["Began", began], ["Length", nanos(end_ns)], ...shares]);
}

function capturesView({ captures }, reveal) {
  const row = (capture) => [clipped(capture.path, linkButton(titleOf(capture), () => reveal(drawnRange([capture]), capture))), nanos(capture.start_ns), nanos(capture.end_ns - capture.start_ns), split(capture),
    ...PARTS.map(({ key }) => withShare(capture[key], capture.device_us)), capture.device_us ? micros(capture.overlapped_us) : "–"];
  const headings = ["Capture", ">Start", ">Length", "Device time", ...PARTS.map(({ label }) => `>${label}`), ">Overlapped"];
  return section(["Where the time went", muted("Communication is the part that no computation overlaps, memory copies included")], h(".captures", longTable(headings, captures, row, 16)));
}

function stragglersView({ stragglers }, reveal) {
  const row = (each) => [clipped(titleOf(each), linkButton(titleOf(each), () => reveal(rangeOf(each), each))), clipped(each.stage), h("b.warning-text", micros(each.behind_us)), h("span.named", each.cause)];
  return section(["Stragglers", muted("Behind the median of their peers")],
    stragglers.length ? h(".stragglers", longTable(["Capture", "Stage", ">Behind", "Cause"], stragglers, row, 6)) : h(".card.none", "No rank is behind its peers."));
}

function gapsView({ gaps }, reveal) {
  const row = (gap) => [clipped(gap.before), clipped(gap.after), nanos(gap.start_ns), linkButton(nanos(gap.end_ns - gap.start_ns), () => reveal(rangeOf(gap)))];
  return section(["Gaps", muted("When no rank was in a stage")],
    gaps.length ? longTable(["From", "To", ">Start", ">Length"], gaps, row, 6) : h(".card.none", "There are no gaps between the stages."));
}

function stagesView(stages) {
  const row = (stage) => [clipped(stage.name), count(stage.count), micros(stage.median_us), micros(stage.longest_us), split(stage)];
  return section(["Stages", muted("The outermost, over all captures")], longTable(["Stage", ">Count", ">Median", ">Longest", "Device time"], stages, row));
}

function rangesView(ranges) {
  const row = (range) => [clipped(range.name), count(range.count), micros(range.total_us)];
  return ranges.length > 0 && section("Ranges inside the stages", longTable(["Range", ">Count", ">Time"], ranges, row));
}

function kernelsView(roles) {
  const body = h("div");
  const show = (place) => {
    const { kernels, device_us } = roles[place];
    const row = ({ name, count: calls, total_us }) => [clipped(name, h("code", name.replace(KERNEL_NOISE, ""))), count(calls), micros(total_us / calls),
      withShare(total_us, device_us), bar([[total_us / kernels[0].total_us, "var(--muted)"]])];
    return fill(body, longTable(["Kernel", ">Calls", ">Mean", ">Time", ""], kernels, row));
  };
  const roleChoice = roles.length > 1 && h(".controls", select("Role", roles.map(({ role }) => role), 0, show));
  return roles.length > 0 && section(["Top kernels", muted("Shares are of the role's device time"), roleChoice], show(0));
}

export function timelineView(profile) {
  const { result, stages, ranges, roles } = profile, { element, reveal } = lanesView(result);
  return [summary(profile), element, capturesView(result, reveal), h(".pair", stragglersView(result, reveal), gapsView(result, reveal)),
    kernelsView(roles), h(".pair", stagesView(stages), rangesView(ranges))];
}
