// A run's rollouts: filtered, sorted and paged, beside a dial of the whole run.
import { api, link, numberParameter, oneAtATime, parameter, poll, refusal, remember } from "../lib/api.js";
import { button, pager, sortHeading } from "../lib/controls.js";
import { empty, fill, h, main } from "../lib/dom.js";
import { count, counted, fileName, number } from "../lib/format.js";
import { Filters } from "../rollouts/filters.js";
import { flags, responseText, sampleNote, signed, toRollout } from "../rollouts/parts.js";
import { Radial } from "../rollouts/radial.js";

const PAGE = 25;
const SORTS = { step: "Step", reward: "Reward", advantage: "Advantage", length: "Tokens", model_version: "Version" };
const run = parameter("run"), results = h(".results");
const view = { sort: Object.hasOwn(SORTS, parameter("sort")) ? parameter("sort") : "step", order: parameter("order") === "asc" ? "asc" : "desc", offset: Math.max(0, numberParameter("offset") ?? 0) };
const filters = new Filters(() => change({ offset: 0 }));
const radial = new Radial(run, (step) => filters.setStep(step));
const newer = h("button.primary", { hidden: true, onclick: () => change({ offset: 0 }) }, "Show new rollouts");
let listed = null, heard = null;

function change(changes) {
  const { sort, order, offset } = Object.assign(view, changes);
  remember({ ...filters.query, sort: sort === "step" ? null : sort, order: order === "desc" ? null : order, offset: offset || null });
  return refresh();
}

function heading(sort) {
  const onclick = () => change({ sort, order: view.sort === sort && view.order === "desc" ? "asc" : "desc", offset: 0 });
  return sortHeading("th.number", SORTS[sort], view.sort === sort && `${view.order}ending`, onclick);
}

function row(rollout) {
  const { id, task_id, data_source, prompt_id } = rollout;
  const narrowing = (name, value, label = value) => value != null && h("button.tag", { title: "Show only these", onclick: () => filters.set({ [name]: value }) }, label);
  return h("tr",
    h("td.number", count(rollout.step)),
    h("td.texts",
      h("a", toRollout(run, rollout), h(".asked", rollout.prompt), responseText(rollout, ".answered")),
      h(".beneath", h("a", { href: link("group", { run, id }) }, "Group"), rollout.prompt && h("a", { href: link("prompt", { run, prompt_id }) }, "Across training"),
        narrowing("data_source", data_source), narrowing("task_id", task_id, `task ${task_id}`), flags(rollout))),
    h("td.number", h("b", number(rollout.reward, 3))),
    h("td.number", signed(rollout.advantage)),
    h("td.number", count(rollout.length)),
    h("td.number.muted", rollout.model_version ?? "–"));
}

/** Not every step has rollouts, so a step without any offers its neighbours. */
async function nothing(query, { total }) {
  if (total) return empty("This page is past the end", button("Go to the first page", () => change({ offset: 0 })));
  if (!filters.any) {
    return empty("No rollouts yet", "The verl and TRL hooks send them, unless ", h("code", "rollouts.keep"), " is none. From other code, call ", h("code", "rlmonitor.log_rollouts(rollouts, step)"), ", or load files with ", h("code", "rlmonitor import"), ".");
  }
  const sides = query.step === null ? [] : [{ step_max: query.step, order: "desc" }, { step_min: query.step, order: "asc" }];
  const found = await Promise.all(sides.map((side) => api("rollouts", { run, ...query, step: null, ...side, limit: 1, detail: "preview" })));
  const nearest = found.flatMap(({ rollouts }) => rollouts).map(({ step }) => button(`Go to step ${count(step)}`, () => filters.setStep(step)));
  return empty(nearest.length ? `No rollouts at step ${query.step}` : "No stored rollout matches", h("span.controls", nearest, button("Clear the filters", () => filters.clear())));
}

function list(query, { rollouts, total, total_is_exact: exact, kept, made }) {
  const [first, ...others] = Object.keys(SORTS).map(heading);
  const download = h("a.button", { href: link("api/v1/rollouts/export", { run, ...query }), download: `${fileName(run)}-rollouts.jsonl` }, "Download JSON Lines");
  return [
    sampleNote(kept, made),
    h(".section-head", h("h2", exact ? "" : "About ", counted(total, "rollout")), h(".controls", newer, download)),
    h(".card.scroll", h("table.rollouts", h("thead", h("tr", first, h("th", "Prompt and response"), others)), h("tbody", rollouts.map(row)))),
    pager({ offset: view.offset, size: PAGE, shown: rollouts.length, total, exact }, (offset) => change({ offset }).then(() => scrollTo(0, 0))),
  ];
}

const refresh = oneAtATime(async () => {
  const { query } = filters;
  radial.choose(query.step === null ? null : Number(query.step));
  listed = null;
  try {
    const found = await api("rollouts", { run, ...query, ...view, limit: PAGE, detail: "preview" });
    newer.hidden = true;
    fill(results, found.rollouts.length ? list(query, found) : [sampleNote(found.kept, found.made), h(".card", await nothing(query, found))]);
    listed = found;
  } catch (error) {
    fill(results, h(".card", empty("These filters can't be used", refusal(error))));
    listed = { refused: true };
  }
});

fill(main, h(".browser", radial.element, h(".listing", filters.element, results)));

// Rows never move under the pointer: new rollouts are announced, and shown when asked for.
poll(async () => {
  const [overview] = await Promise.all([api("overview", { run }), listed ?? refresh()]);
  if (overview.summary.heard_ns === heard) return;
  await radial.show(overview);
  heard = overview.summary.heard_ns;
  const shown = listed;
  if (!shown || shown.refused) return;
  const { kept } = await api("rollouts", { run, ...filters.query, q: null, limit: 0 });
  if (shown !== listed || kept === shown.kept) return;
  if (shown.rollouts.length) newer.hidden = false;
  else await refresh();
}, 3);
