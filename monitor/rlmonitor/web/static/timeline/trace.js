// One phase and all that is nested in it, such as a trajectory with its turns and tool calls.
import { link } from "../lib/api.js";
import { colorNamed } from "../lib/canvas.js";
import { button } from "../lib/controls.js";
import { h, muted, section } from "../lib/dom.js";
import { clock, count, duration } from "../lib/format.js";

export function traceView({ phases, omitted, now_ns }, { run, chosen, onZoom, onClose }) {
  const [root] = phases, endOf = (phase) => phase.end_ns ?? now_ns;
  const children = new Map(phases.map((phase) => [phase.id, []]));
  for (const phase of phases.slice(1)) children.get(phase.parent)?.push(phase);
  const length = Math.max(1, ...phases.map((phase) => endOf(phase) - root.start_ns)), share = (ns) => `${(100 * ns) / length}%`;

  /** A row leaves out the attributes that it shares with its parent. */
  function rows(phase, depth, inherited = {}) {
    const attributes = Object.entries(phase.attributes).filter(([name, value]) => inherited[name] !== value).map(([name, value]) => `${name}=${value}`).join("  ");
    const style = { left: share(phase.start_ns - root.start_ns), width: share(endOf(phase) - phase.start_ns), background: phase.error ? "var(--critical)" : colorNamed(phase.name) };
    const row = h(phase.id === chosen ? ".trace-row.chosen" : ".trace-row",
      h("div", { style: { paddingLeft: `${Math.min(depth, 12) * 14}px` } }, h("b", phase.name), muted(attributes), phase.error && h(".critical-text", phase.error)),
      h(".track", { title: clock(phase.start_ns / 1e6, 1) }, h("i", { style })),
      h(".number", duration((endOf(phase) - phase.start_ns) / 1e9), phase.end_ns === null && ", open"));
    return [row, children.get(phase.id).map((child) => rows(child, depth + 1, phase.attributes))];
  }

  const { uid } = root.attributes; // verl's name for a group
  const buttons = h(".controls", uid != null && h("a.button", { href: link("rollouts", { run, group: uid }) }, "Its group's rollouts"),
    button("Zoom to it", () => onZoom([root.start_ns / 1e6, (root.start_ns + length) / 1e6])), button("Close", onClose));
  return section([root.name, muted(`on ${root.lane}, from ${clock(root.start_ns / 1e6, 1)}`), buttons],
    h(".card.trace", rows(root, 0)), omitted > 0 && h("p.muted", `${count(omitted)} more phases inside it are left out.`));
}
