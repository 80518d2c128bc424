// One prompt across training.
import { Board } from "../charts/board.js";
import { EMPTY_CURVE } from "../charts/curves.js";
import { api, link, numberParameter, parameter, refusal, remember } from "../lib/api.js";
import { choice, pager } from "../lib/controls.js";
import { badge, fill, h, hint, main, muted, note, section } from "../lib/dom.js";
import { count, counted, number } from "../lib/format.js";
import { mean } from "../lib/numbers.js";
import { missing } from "../rollouts/opening.js";
import { byReward, gathered, promptCard, responseCard, sampleNote, toRollout } from "../rollouts/parts.js";

const MOST_ROLLOUTS = 10_000, STEPS_A_PAGE = 12;
const CHARTS = { reward: "Mean reward", length: "Mean length" };
const run = parameter("run"), rows = h("div");
const view = { offset: Math.max(0, numberParameter("offset") ?? 0), order: parameter("order") === "desc" ? "desc" : "asc" };

function curveOf(visits, { field, validation }) {
  const points = visits.filter(([first]) => first.validation === validation).map((visit) => [visit[0].step, mean(visit.map((each) => each[field]))]).filter(([, value]) => value !== null);
  return { ...EMPTY_CURVE, steps: points.map(([step]) => step), values: points.map(([, value]) => value) };
}

function visitRow(visit) {
  const ranked = byReward(visit), [{ id, step, validation }] = visit;
  const shown = ranked.length > 1 ? [[ranked[0], "Best"], [ranked.at(-1), "Worst"]] : [[ranked[0], "The only one"]];
  return h(".visit",
    h(".visit-head", h("h3", `Step ${count(step)}`), validation && badge("plain", "validation"), muted(`mean reward ${number(mean(visit.map((each) => each.reward)), 3)}`), h("a", { href: link("group", { run, id }) }, "Its group")),
    shown.map(([rollout, title]) => responseCard(rollout, toRollout(run, rollout), title)));
}

async function draw({ rollouts, total, kept, made }) {
  if (!rollouts.length || !parameter("prompt_id")) return missing(run, "No such prompt", "The run has no stored rollout of it.");
  const visits = gathered(rollouts.toReversed(), ({ step, validation }) => `${step} ${validation}`);
  const ordered = () => (view.order === "asc" ? visits : visits.toReversed());
  function turn(changes) {
    Object.assign(view, changes);
    remember({ offset: view.offset || null, order: view.order === "asc" ? null : view.order });
    const page = ordered().slice(view.offset, view.offset + STEPS_A_PAGE);
    fill(rows, page.map(visitRow), pager({ offset: view.offset, size: STEPS_A_PAGE, shown: page.length, total: visits.length }, (offset) => (turn({ offset }), rows.scrollIntoView())));
  }
  const onStep = ({ step }) => turn({ offset: ordered().findIndex(([first]) => first.step === step) });
  const board = new Board({ load: async (lines) => lines.map((line) => curveOf(visits, line)), onStep, view: { smoothing: 0 } });
  const kinds = [false, true].filter((validation) => rollouts.some((each) => each.validation === validation));
  const panels = Object.entries(CHARTS).map(([field, title]) => ({ title, lines: kinds.map((validation) => ({ field, validation, key: validation ? "validation" : "training" })) }));
  const { rollout } = await api("rollout", { run, id: rollouts[0].id });
  turn({ offset: view.offset < visits.length ? view.offset : 0 });
  return [
    h(".section-head", h("h2", "One prompt across training"), muted(`${counted(total, "rollout")} in ${counted(new Set(rollouts.map(({ step }) => step)).size, "step")}`),
      h(".controls", h("a.button", { href: link("rollouts", { run, prompt_id: rollout.prompt_id }) }, "List its rollouts"))),
    sampleNote(kept, made),
    total > rollouts.length && note(`Only the newest ${count(rollouts.length)} are shown.`),
    h(".prompt-top", promptCard(rollout.prompt), panels.map((panel) => board.chart(panel))),
    section(["Its answers", hint("Click a chart to go to a step."), h(".controls", choice({ asc: "Oldest first", desc: "Newest first" }, view.order, (order) => turn({ order, offset: 0 })))], rows),
  ];
}

api("rollouts", { run, prompt_id: parameter("prompt_id"), order: "desc", limit: MOST_ROLLOUTS, detail: "preview" })
  .then(draw, (error) => missing(run, "No such prompt", refusal(error)))
  .then((content) => fill(main, content));
