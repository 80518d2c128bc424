// The top of a run's page: its health, its figures and its alerts.
import { embedded, link } from "../lib/api.js";
import { badge, facts, h, muted, section, stateLabel } from "../lib/dom.js";
import { ago, count, duration, fileName, moment, number, phrase, remaining } from "../lib/format.js";
import { evidence } from "./evidence.js";

const ALERTS_IN_VIEW = 5;

export function healthBanner(run, { level, verdict, sentence, alert }) {
  const more = alert && !embedded && h("a.button", { href: link("alert", { run, id: alert }) }, "See the evidence");
  return h(`.health.${level}`, { role: "status" }, h("p", h("b", `${verdict}. `), sentence), more);
}

export function figures(run) {
  const total = run.total_steps ? muted(` / ${count(run.total_steps)}`) : null;
  const download = { href: link("api/v1/report", { run: run.run }), download: `${fileName(run.run)}.html`, title: "This page as one file that opens offline" };
  const listed = facts([
    ["State", embedded?.log ? null : stateLabel(run.state)],
    ["Step", run.step == null ? null : [count(run.step), total]],
    ["Reward", run.reward == null ? null : number(run.reward)],
    ["Step time", run.seconds_per_step == null ? null : duration(run.seconds_per_step)],
    ["Remaining", remaining(run) === null ? null : duration(remaining(run))],
    ["Attempts", run.attempts > 1 ? run.attempts : null],
    ["Started", moment(run.started_ns)],
    run.ended_ns || embedded ? ["Ended", moment(run.ended_ns)] : ["Last contact", ago(run.heard_ns)],
    ["Dropped records", run.dropped ? h("a.warning-text", { href: "#dropped" }, count(run.dropped)) : null],
  ]);
  return h(".figures", listed, !embedded && h("a.button", download, "Save report"));
}

export function outcome(alert) {
  if (alert.firing) return alert.silenced ? "firing, silenced" : "firing";
  const ending = alert.ending || "resolved";
  return alert.resolved_step == null ? ending : `${ending} at step ${count(alert.resolved_step)}`;
}

function alertRow(run, alert, overview) {
  const cells = [
    badge(alert.firing ? alert.severity : "plain", alert.severity),
    h("b", phrase(alert.name)),
    h("span.what", alert.summary),
    h("span.muted.when", alert.step == null ? "" : `step ${count(alert.step)} · `, outcome(alert)),
  ];
  if (!embedded) return h("a.alert-row", { href: link("alert", { run, id: alert.id }) }, cells);
  const ontoggle = ({ target }) => target.children.length === 1 && target.append(h(".inside", evidence(alert, overview).element));
  return h("details", { ontoggle }, h("summary.alert-row", cells));
}

export function alertList(run, overview) {
  const rank = (alert) => (alert.firing ? Number(alert.severity !== "critical") : 2);
  const rows = [...overview.alerts].reverse().sort((one, other) => rank(one) - rank(other)).map((alert) => alertRow(run, alert, overview));
  const rest = rows.splice(ALERTS_IN_VIEW);
  const older = rest.length > 0 && h("details", h("summary.alert-row.muted", `Show ${count(rest.length)} more`), rest);
  return rows.length > 0 && section("Alerts", h(".card.alert-list", rows, older));
}

export function marksOf({ alerts, restarts }) {
  return [
    ...restarts.map(({ attempt, step, time_ns }) => ({ step, time: time_ns / 1e6, color: "muted", label: `Attempt ${attempt} started` })),
    ...alerts.map(({ name, severity, step, onset_step, details }) => (
      { step, fromStep: onset_step, time: details.seen_ns / 1e6 || null, color: severity, label: `${phrase(name)} fired` })),
  ];
}
