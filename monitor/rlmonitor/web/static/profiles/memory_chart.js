// One device's memory over time. Each value holds until the next.
import { timeTicks, valueScale } from "../charts/scales.js";
import { prepare, rule, theme } from "../lib/canvas.js";
import { h, swatch } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { hideTooltip, showTooltip } from "../lib/tooltip.js";
import { legend, nanos, painted, size, titleOf, unitOf } from "./parts.js";

const LINES = [
  { key: "reserved", label: "Reserved", color: "#e8833a" },
  { key: "allocated", label: "Allocated", color: "#4470e6" },
  { key: "in_blocks", label: "In recorded blocks", color: "#22a58a" },
];
const TOP = 8, BOTTOM = 22, LEFT = 62, RIGHT = 14;

export const lengthOf = (device) => Math.max(1, device.end_ns - device.start_ns);

function drawAxes(context, device, width, bottom, x, most) {
  const colors = theme(), [unit, unitName] = unitOf(most), scale = valueScale([0, most / unit], false, TOP, bottom);
  context.fillStyle = colors.muted;
  context.textAlign = "right";
  for (const { value } of scale.ticks.filter((tick) => tick.value >= 0)) {
    rule(context, value ? colors.grid : colors.line, LEFT, scale.at(value), width - RIGHT, scale.at(value));
    context.fillText(value ? `${number(value)} ${unitName}` : "0", LEFT - 7, scale.at(value) + 1);
  }
  context.textAlign = "center";
  for (const { value } of timeTicks(0, lengthOf(device) / 1e6, (width - LEFT) / 80)) {
    const label = nanos(value * 1e6);
    context.fillText(label, Math.min(x(device.start_ns + value * 1e6), width - context.measureText(label).width / 2), bottom + 8);
  }
  return (bytes) => scale.at(bytes / unit);
}

function draw(canvas, width, device, lines, most) {
  const context = prepare(canvas, width, canvas.clientHeight);
  const x = (time) => LEFT + ((time - device.start_ns) / lengthOf(device)) * (width - LEFT - RIGHT);
  const y = drawAxes(context, device, width, canvas.clientHeight - BOTTOM, x, most);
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
  context.fillStyle = LINES[1].color;
  context.beginPath();
  context.arc(x(device.peak_ns), y(device.peak_allocated_bytes), 3.5, 0, 2 * Math.PI);
  context.fill();
}

/** The axis reaches `most` bytes, so that several charts can share it. */
export function memoryChart(device, most, title = titleOf(device)) {
  const lines = LINES.filter(({ key }) => device[key].bytes.length), cursor = h(".cursor", { hidden: true });
  const canvas = h("canvas", { role: "img", "aria-label": `Memory of ${titleOf(device)}` });
  const onpointermove = (event) => {
    const share = Math.max(0, Math.min(1, (event.offsetX - LEFT) / (canvas.clientWidth - LEFT - RIGHT))), since = share * lengthOf(device);
    const valueOf = ({ time_ns, bytes }) => bytes[time_ns.findLastIndex((time) => time <= device.start_ns + since)];
    cursor.hidden = false;
    cursor.style.left = `${LEFT + share * (canvas.clientWidth - LEFT - RIGHT)}px`;
    showTooltip(event, h(".muted", nanos(since)), lines.map(({ key, label, color }) => h(".row", swatch(color), h("span.label", label), h("b", size(valueOf(device[key]))))));
  };
  const onpointerleave = () => (hideTooltip(), (cursor.hidden = true));
  const plot = h(".plot", { onpointermove, onpointerleave }, painted(canvas, (width) => draw(canvas, width, device, lines, Math.max(1, most))), cursor);
  const caption = h("figcaption", h("h3", { title: device.path }, title), h("span.latest", h("span.muted", "peak "), size(device.peak_allocated_bytes)));
  return h("figure.card.chart", caption, plot, legend(lines));
}
