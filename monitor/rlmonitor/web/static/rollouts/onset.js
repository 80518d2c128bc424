// On an alert's page: what the model wrote before the trouble began, and after.
import { api, link } from "../lib/api.js";
import { h, muted, note, remark, section } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { byReward, gathered, groupKey, responseCard, toRollout } from "./parts.js";

const PAIRS = 3, READ = 512;

/** The middle response of each group, with the groups that were kept at random first. */
function typical(rollouts) {
  const isRandom = ({ kept }) => Number(kept?.includes("random") ?? false);
  return gathered(rollouts, groupKey).map((group) => byReward(group)[group.length >> 1]).sort((one, other) => isRandom(other) - isRandom(one));
}

export async function aroundOnset({ run, alert }) {
  const { step, attempt } = alert, onset = alert.onset_step ?? step, healthy = alert.last_healthy_step ?? onset - 1;
  if (step == null || !alert.keys.length) return null;
  const common = { run, detail: "preview", validation: alert.name === "validation_drop", data_source: alert.name === "source_reward_constant" ? alert.subject : null };
  /** The rollouts of the first step that one of the searches finds. */
  async function firstStep(...searches) {
    for (const search of searches) {
      const [first] = (await api("rollouts", { ...common, ...search, limit: 1 })).rollouts;
      if (first) return api("rollouts", { ...common, ...search, step: first.step, limit: READ });
    }
    return null;
  }
  const earlier = (more) => firstStep(...[attempt, null].map((each) => ({ attempt: each, step_max: healthy, order: "desc", ...more })));
  const [before, after] = await Promise.all([earlier(), firstStep({ attempt, step_min: step }, { attempt, step_min: onset, order: "desc" })]);
  if (!before && !after) return null;

  const late = typical(after?.rollouts ?? []).slice(0, PAIRS), spare = typical(before?.rollouts ?? []);
  const matches = await Promise.all(late.map(({ prompt_id }) => earlier({ prompt_id })));
  const pairs = after ? late.map((each, index) => [matches[index] ? typical(matches[index].rollouts)[0] : spare[index], each]) : spare.slice(0, PAIRS).map((each) => [each, null]);
  const cell = (rollout) => (rollout
    ? h("div", h("p.asked", rollout.prompt), responseCard(rollout, toRollout(run, rollout), `Step ${count(rollout.step)}`))
    : remark("None is stored."));
  const heading = (title, found) => {
    const [first] = found?.rollouts ?? [];
    return h("h3", title, first && h("a", { href: link("rollouts", { run, step: first.step, attempt: attempt > 1 ? first.attempt : null }) }, `All of step ${count(first.step)}`));
  };
  return section(["What the model wrote", muted("The middle response of a group, on the same prompt where one is stored")],
    (before?.is_sample || after?.is_sample) && note(h("b", "A sample: "), "only some groups of these steps were kept. Those kept at random come first."),
    h(".onset", heading("Before the onset", before), heading("After the onset", after), pairs.map((pair) => pair.map(cell))));
}
