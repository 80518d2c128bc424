// One alert.
import { stepLinks } from "../extensions.js";
import { api, inNanoseconds, link, parameter, poll, remember, send } from "../lib/api.js";
import { button } from "../lib/controls.js";
import { badge, facts, fill, h, main, muted, update } from "../lib/dom.js";
import { count, moment, phrase } from "../lib/format.js";
import { evidence } from "../run/evidence.js";
import { outcome } from "../run/status.js";

const SILENCES = [["1 hour", 3600], ["8 hours", 8 * 3600], ["1 day", 86400], ["ever", null]];
const run = parameter("run");
const [head, actions, toTimeline] = [h("div"), h(".controls"), h("a.button.primary", "Open in the timeline")];
let shown = null, step = null;

function stepFact(at) {
  return at == null ? null : [count(at), stepLinks.map((make) => make(run, at)).map(({ label, href }) => h("a.aside", { href }, label))];
}

function heading(alert) {
  const { details } = alert, level = alert.firing || alert.ending === "run ended" ? alert.severity : "unknown";
  return [
    h(`.health.${level}`, { role: "status" }, h("div", h(".title", h("h2", phrase(alert.name)), badge(alert.severity, alert.severity), badge("plain", outcome(alert))), h("p", alert.summary))),
    facts([
      ["Last healthy step", stepFact(alert.last_healthy_step)],
      ["Onset", alert.onset_step === alert.step ? null : stepFact(alert.onset_step)],
      ["Fired at step", alert.step === alert.last_healthy_step ? null : stepFact(alert.step)],
      ["Fired", moment(alert.fired_ns)],
      ["Ended", moment(alert.resolved_ns)],
      ["Attempt", alert.attempt > 1 ? alert.attempt : null],
      ["Lane", details.lane],
      ["Process", details.pid ? `${details.pid} on ${details.host}` : null],
    ]),
  ];
}

function timelineLink({ details: { start_ns, seen_ns, lane }, resolved_ns, step }, heardNs) {
  if (!start_ns) return lane && link("timeline", { run, step });
  const end = resolved_ns ?? Math.max(seen_ns, heardNs), room = Math.max(end - start_ns, 1e9);
  return link("timeline", { run, ...inNanoseconds([(start_ns - room / 2) / 1e6, (end + room / 4) / 1e6]) });
}

function buttons([name, silenced]) {
  const change = (...request) => send(...request).then(refresh);
  const length = h("select", { "aria-label": "How long to silence it" }, SILENCES.map(([label]) => h("option", `for ${label}`)));
  const silence = () => change("POST", "silences", {}, { run, alert: name, seconds: SILENCES[length.selectedIndex][1] });
  const lift = () => change("DELETE", "silences", { run, alert: name });
  if (!silenced) return [button("Silence", silence), length];
  return [button("End the silence", lift), muted("Nobody is notified of this alert in this run.")];
}

async function refresh() {
  const overview = await api("overview", { run });
  const named = overview.alerts.filter((each) => (parameter("id") ? each.id === parameter("id") : each.name === parameter("name")));
  const alert = named.findLast((each) => each.firing) ?? named.at(-1);
  if (!alert) return;
  if (!shown) {
    remember({ id: alert.id, name: null });
    shown = evidence(alert, overview);
    fill(main, head, h(".controls", toTimeline, actions), shown.element);
  }
  update(head, alert, heading);
  update(actions, [alert.name, alert.silenced], buttons);
  const href = timelineLink(alert, overview.summary.heard_ns);
  Object.assign(toTimeline, href ? { href } : { hidden: true });
  shown.show(alert);
  await (overview.summary.step === step ? shown.board.loadVisible() : shown.board.refresh());
  step = overview.summary.step;
}

poll(refresh);
