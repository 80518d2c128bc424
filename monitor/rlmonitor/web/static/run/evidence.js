// An alert's evidence: charts around its onset, what moved, and for a stall the open phases and the stacks.
import { Board } from "../charts/board.js";
import { alertSections } from "../extensions.js";
import { api, embedded } from "../lib/api.js";
import { badge, fill, h, muted, section, serverMarkup, table, update } from "../lib/dom.js";
import { count, counted, duration, number } from "../lib/format.js";

const CONTEXT = ["reward", "entropy", "grad_norm", "response_length"];
const NAMED_LANES = 8;

function panelsOf(alert, { summary, panels }) {
  const keys = [...alert.keys, ...alert.moved.map((move) => move.key)];
  const context = keys.length ? CONTEXT : ["step_seconds", "reward"];
  for (const name of context) keys.push(...panels.filter((panel) => panel.name === name).map((panel) => panel.lines[0].key));
  return [...new Set(keys)].map((key) => {
    const signal = panels.find(({ lines }) => lines.length === 1 && lines[0].key === key);
    return { title: key, ...signal, lines: [{ run: summary.run, key }] };
  });
}

/** Enough before the onset to show what was usual. */
function rangeAround({ step, onset_step, last_healthy_step, resolved_step }, lastStep) {
  if (step == null) return null;
  const began = Math.min(onset_step ?? step, last_healthy_step ?? step), room = Math.max(40, 3 * (step - began));
  const end = Math.min(Math.max(step, resolved_step ?? step) + room, Math.max(lastStep, step) + 2);
  return [Math.max(Math.min(0, began), began - 2 * room), end];
}

function movedTable(moved) {
  const rows = moved.map((move) => [count(move.step), h("code", move.key), number(move.before), number(move.after)]);
  return rows.length > 0 && section("What moved, in order", table(["Step", "Key", ">Before", ">After"], rows));
}

function stackGroup({ lanes, phases, stack, note, culprit }) {
  const named = lanes.slice(0, NAMED_LANES).join(", ") + (lanes.length > NAMED_LANES ? ` and ${count(lanes.length - NAMED_LANES)} more` : "");
  const summary = h("summary", badge(culprit ? "critical" : "plain", culprit ? "culprit" : counted(lanes.length, "lane")),
    h("b", named), phases.length > 0 && muted(`in ${phases.join(", ")}`), h("code.muted", stack.at(-1)?.replace(/\(.*\//, "(")));
  const frames = stack.map((frame, place) => h(place === stack.length - 1 ? "div.innermost" : "div", frame));
  return h("details.card.stack", { open: culprit }, summary, stack.length ? h("pre", frames) : h("p.muted", `No stack, as ${note}.`));
}

function hangDetails({ stacks = [], open_phases = [], traceback }) {
  const rows = open_phases.map((each) => [each.lane, each.phase, each.late && badge("warning", "overdue"), duration(each.age_seconds), duration(each.deadline_seconds)]);
  return [
    stacks.length > 0 && section(["Stacks", muted("Processes with the same stack are grouped. The innermost frame is last.")], stacks.map(stackGroup)),
    rows.length > 0 && section(["Open phases", muted("When the alert fired.")], h(".tall", table(["Lane", "Phase", "", ">Open for", ">Deadline"], rows))),
    traceback ? section("Traceback", h("pre.card.traceback", traceback)) : null,
  ];
}

/** Call `show(alert)` when the alert has changed, and `board.refresh()` when the run has. */
export function evidence(first, overview) {
  const run = overview.summary.run, lastStep = first.attempt < overview.summary.attempts ? Infinity : overview.summary.step;
  const view = { range: rangeAround(first, lastStep), untilAttempt: first.attempt, smoothing: 0 };
  const board = new Board({ view, shared: !embedded });
  const [hang, charts, moved, guide] = [h("div"), h("div"), h("div"), h("div")];
  const extras = (embedded ? [] : alertSections).map((make) => {
    const place = h("div");
    Promise.resolve(make({ run, alert: first })).then((content) => fill(place, content));
    return place;
  });
  api("runbooks").then((all) => Object.hasOwn(all, first.name) && fill(guide, section("What to do", serverMarkup("article.card.prose", all[first.name]))));

  function show(alert) {
    update(hang, alert.details, hangDetails);
    update(moved, alert.moved, movedTable);
    update(charts, panelsOf(alert, overview), (panels) => panels.length > 0 && section(["Around the onset", board.controls()], board.grid(panels)));
    board.setMarks([
      { step: alert.last_healthy_step, color: "good", label: "Last healthy step" },
      { step: alert.step, fromStep: alert.onset_step, color: alert.severity, label: "The alert fired" },
    ]);
  }
  show(first);
  return { element: h("div", hang, charts, moved, extras, guide), board, show };
}
