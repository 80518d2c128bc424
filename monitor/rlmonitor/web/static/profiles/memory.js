// A memory profile: each device's curves, and for one of them what was live at its peak, and its blocks.
import { numberParameter, remember } from "../lib/api.js";
import { BLUE } from "../lib/canvas.js";
import { choice, firstFew, linkButton, matcher, searchBox, select } from "../lib/controls.js";
import { badge, facts, fill, h, muted, section } from "../lib/dom.js";
import { count, counted, percent } from "../lib/format.js";
import { highest, sum } from "../lib/numbers.js";
import { lengthOf, memoryChart } from "./memory_chart.js";
import { bar, clipped, longTable, nanos, size, titleOf } from "./parts.js";

const CHARTS = 8;
const KINDS = { all: "All", peak: "Live at the peak", kept: "Never released" };
const OF_KIND = { all: () => true, peak: (block) => block.live_at_peak, kept: (block) => block.released_ns === null };

const topOf = (device) => Math.max(device.peak_allocated_bytes, device.peak_reserved_bytes, ...device.in_blocks.bytes);

function peakView(device, onOperator) {
  const peak = device.peak_allocated_bytes, others = peak - device.untracked_bytes - sum(device.at_peak, ({ bytes }) => bytes);
  const rest = [["In no recorded block: mostly allocated before the capture", device.untracked_bytes], ["Other operators", others]];
  const parts = [...device.at_peak, ...rest.filter(([, bytes]) => bytes > 0).map(([note, bytes]) => ({ note, bytes }))].sort((one, other) => other.bytes - one.bytes);
  const row = ({ operator, note, blocks, bytes }) => [note ? clipped(note, muted(note)) : clipped(operator, linkButton(operator, () => onOperator(operator))), note ? "–" : count(blocks),
    [size(bytes), h("span.share", percent(bytes / (peak || 1)))], bar([[bytes / parts[0].bytes, note ? "var(--line)" : BLUE]])];
  return section(["Live at the peak", muted("By operator")],
    parts.length ? longTable(["Operator", ">Blocks", ">Size", ""], parts, row) : h(".card.none", "Nothing was allocated."));
}

function blockView(device, block) {
  const since = (time, otherwise) => (time === null ? otherwise : nanos(time - device.start_ns));
  const place = (time) => (100 * (time - device.start_ns)) / lengthOf(device);
  const [from, to] = [place(block.allocated_ns ?? device.start_ns), block.released_ns === null ? 100 : place(block.released_ns)];
  const lifetime = h(".lifetime", h(block.live_at_peak ? "i.live" : "i", { style: { left: `${from}%`, width: `${to - from}%` } }), h("b", { style: { left: `${place(device.peak_ns)}%` } }));
  const cells = [clipped(block.operator), h(".number", size(block.bytes)), lifetime, h(".number", since(block.allocated_ns, "earlier")), h(".number", since(block.released_ns, badge("warning", "never")))];
  if (block.stack === null) return h(".block", cells);
  return h("details", h("summary.block", cells), h("pre", device.stacks[block.stack].join("\n")));
}

function blocksView(device) {
  const body = h("div"), wanted = { kind: "all", search: "" }, stacks = device.stacks.map((frames) => frames.join(" "));
  const head = () => h(".block.head", h("div", "Operator"), h(".number", "Size"), h("div", "Lifetime, and the peak"), h(".number", "Allocated"), h(".number", "Released"));
  const show = (changes) => {
    const { kind, search } = Object.assign(wanted, changes), matches = matcher(search);
    const blocks = device.blocks.filter((block) => OF_KIND[kind](block) && matches(`${block.operator} ${stacks[block.stack] ?? ""}`));
    const list = (some) => h(".card.blocks", head(), some.map((block) => blockView(device, block)));
    fill(body, blocks.length ? firstFew(blocks, 20, list) : h(".card.none", device.blocks.length ? "No listed block matches." : "No blocks were recorded."));
  };
  const box = searchBox("Filter by operator or frame", "", (search) => show({ search }));
  const listed = device.blocks_omitted ? `The ${count(device.blocks.length)} largest of ${count(device.blocks.length + device.blocks_omitted)}` : "Largest first";
  const about = muted(listed, device.stacks.length ? " · Click one for its call stack" : " · No call stacks were recorded");
  const element = section(["Blocks", about, h(".controls", choice(KINDS, "all", (kind) => show({ kind })), box)], body);
  show({});
  return { element, find: (search) => (show({ search: (box.value = search) }), element.scrollIntoView({ block: "nearest" })) };
}

function deviceView(device) {
  const blocks = blocksView(device), chart = memoryChart(device, topOf(device));
  chart.classList.add("wide");
  return [
    facts([["Peak allocated", size(device.peak_allocated_bytes)], ["Reached at", nanos(device.peak_ns - device.start_ns)],
      ["Peak reserved", device.peak_reserved_bytes === null ? null : size(device.peak_reserved_bytes)],
      ["Never released", [size(device.unreleased_bytes), h("span.aside.muted", counted(device.unreleased_blocks, "block"))]]]),
    chart, peakView(device, blocks.find), blocks.element];
}

export function memoryView({ result: { devices } }) {
  if (devices.length === 1) return deviceView(devices[0]);
  const detail = h("div"), byPeak = [...devices].sort((one, other) => other.peak_allocated_bytes - one.peak_allocated_bytes);
  const show = (device) => {
    const choose = (place) => (remember({ device: place }), fill(body, deviceView(devices[place]))), body = h("div", deviceView(device));
    return fill(detail, section(["In detail", h(".controls", select("Device", devices.map(titleOf), devices.indexOf(device), choose))], body));
  };
  const open = (device) => (remember({ device: devices.indexOf(device) }), show(device).scrollIntoView());
  const most = topOf(highest(devices, topOf)), isMany = devices.length > CHARTS;
  const charts = (some) => h(".charts", some.map((device) => memoryChart(device, most, linkButton(titleOf(device), () => open(device)))));
  return [section(["Every device", muted(isMany ? "On one scale, with the highest peak first" : "On one scale")], firstFew(isMany ? byPeak : devices, CHARTS, charts, 3 * CHARTS)),
    show(devices[numberParameter("device")] ?? byPeak[0])];
}
