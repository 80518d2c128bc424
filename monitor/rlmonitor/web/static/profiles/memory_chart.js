// One device's memory over time. Each value holds until the next.
import { drawAxes } from "../charts/draw.js";
import { elapsedTicks, valueScale } from "../charts/scales.js";
import { BLUE, GREEN, ORANGE, painted, prepare, rule, theme } from "../lib/canvas.js";
import { h, legend, muted } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { clamp } from "../lib/numbers.js";
import { hideTooltip, showTooltip, tooltipRow } from "../lib/tooltip.js";
import { nanos, size, titleOf, unitOf } from "./parts.js";

const LINES = [
  { key: "reserved", label: "Reserved", color: ORANGE },
  { key: "allocated", label: "Allocated", color: BLUE },
  { key: "in_blocks", label: "In recorded blocks", color: GREEN },
];
const TOP = 8, BOTTOM = 22, LEFT = 62, RIGHT = 14;

export const lengthOf = (device) => Math.max(1, device.end_ns - device.start_ns);

function byteAxis(most, bottom) {
  const [unit, unitName] = unitOf(most), scale = valueScale([0, most / unit], false, TOP, bottom);
  const ticks = scale.ticks.filter(({ value }) => value >= 0).map(({ value }) => ({ value: value * unit, label: value ? `${number(value)} ${unitName}` : "0" }));
  return { at: (bytes) => scale.at(bytes / unit), ticks };
}

function draw(canvas, width, device, lines, most) {
  const context = prepare(canvas, width, canvas.clientHeight), bottom = canvas.clientHeight - BOTTOM;
  const x = (time) => LEFT + ((time - device.start_ns) / lengthOf(device)) * (width - LEFT - RIGHT);
  const elapsed = { at: (ms) => x(device.start_ns + ms * 1e6), ticks: elapsedTicks(0, lengthOf(device) / 1e6, (width - LEFT) / 80) };
  const held = byteAxis(most, bottom), y = held.at;
  drawAxes(context, { left: LEFT, right: width - RIGHT, bottom, width }, elapsed, held);
  context.beginPath();
  context.rect(LEFT - 4, 0, width - LEFT - RIGHT + 8, canvas.clientHeight);
  context.clip();
  rule(context, theme().muted, x(device.peak_ns), TOP, x(device.peak_ns), y(0), [3, 3]);
  for (const { key, color } of lines) {
    const { time_ns: times, bytes } = device[key], path = new Path2D();
    times.forEach((time, place) => {
      path.lineTo(x(time), y(bytes[place]));
      path.lineTo(place + 1 < times.length ? x(times[place + 1]) : width - RIGHT, y(bytes[place]));
    });
    Object.assign(context, { strokeStyle: color, fillStyle: `${color}1f`, lineWidth: 1.5 });
    context.stroke(path);
    path.lineTo(width - RIGHT, y(0));
    path.lineTo(x(times[0]), y(0));
    if (key === "allocated") context.fill(path);
  }
  context.fillStyle = BLUE;
  context.beginPath();
  context.arc(x(device.peak_ns), y(device.peak_allocated_bytes), 3.5, 0, 2 * Math.PI);
  context.fill();
}

/** The axis reaches `most` bytes, so that several charts can share it. */
export function memoryChart(device, most, title = titleOf(device)) {
  const lines = LINES.filter(({ key }) => device[key].bytes.length), cursor = h(".cursor", { hidden: true });
  const canvas = h("canvas", { role: "img", "aria-label": `Memory of ${titleOf(device)}` });
  const onpointermove = (event) => {
    const share = clamp((event.offsetX - LEFT) / (canvas.clientWidth - LEFT - RIGHT), 0, 1), since = share * lengthOf(device);
    const valueOf = ({ time_ns, bytes }) => bytes[time_ns.findLastIndex((time) => time <= device.start_ns + since)];
    cursor.hidden = false;
    cursor.style.left = `${LEFT + share * (canvas.clientWidth - LEFT - RIGHT)}px`;
    showTooltip(event, h(".muted", nanos(since)), lines.map(({ key, label, color }) => tooltipRow(color, label, h("b", size(valueOf(device[key]))))));
  };
  const onpointerleave = () => (hideTooltip(), (cursor.hidden = true));
  const plot = h(".plot", { onpointermove, onpointerleave }, painted(canvas, (width) => draw(canvas, width, device, lines, Math.max(1, most))), cursor);
  const caption = h("figcaption", h("h3", { title: device.path }, title), h("span.latest", muted("peak "), size(device.peak_allocated_bytes)));
  return h("figure.card.chart", caption, plot, legend(lines));
}
