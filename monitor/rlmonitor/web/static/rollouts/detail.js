// One rollout in full, on its page or in a report.
import { facts, h, hint, note, section } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { conversation } from "./conversation.js";
import { objectiveView } from "./objective.js";
import { asText, byReward, labelled, promptCard, sampleNote, signed } from "./parts.js";

function pairs(label, record, show) {
  const rows = Object.entries(record ?? {}).map(([name, value]) => h("div", h("dt", name), h("dd", show(value))));
  return rows.length > 0 && labelled(label, h("dl.pairs", rows));
}

function siblings(rollout, group, open) {
  const chip = (each) => h("a", { ...open(each), "aria-current": each.id === rollout.id && "true", title: `Rollout ${each.id}` }, number(each.reward, 3));
  return group.length > 1 ? h("span.siblings", byReward(group).map(chip)) : null;
}

/** `open(rollout)` is the attributes of a link to another of its group. */
export function rolloutDetail({ rollout, group, step }, source, open) {
  const records = [pairs("Reward components", rollout.rewards, number), pairs("Metrics", rollout.metrics, number), pairs("Info", rollout.info, asText)].filter(Boolean);
  return [
    facts([
      ["Reward", number(rollout.reward)],
      ["Advantage", rollout.advantage == null ? null : signed(rollout.advantage, 4)],
      ["Tokens", rollout.length == null ? null : count(rollout.length)],
      ["Turns", rollout.turns],
      ["Finish", rollout.finish_reason],
      ["Model version", rollout.model_version],
      ["Task", rollout.task_id],
      ["Data source", rollout.data_source],
      ["Rewards in its group", siblings(rollout, group, open)],
    ]),
    sampleNote(step.kept, step.total, rollout),
    rollout.cut ? note("This rollout was shortened to save space: text may have lost its middle, and tokens their end.") : null,
    h(".rollout-top", promptCard(rollout.prompt), records),
    rollout.messages ? section("Conversation", conversation(rollout.messages)) : null,
    section(["Tokens and objective", hint("Click a token to see how its objective was computed.")],
      rollout.validation ? note("Validation is not trained on. The cards show what would happen if it were.") : null, objectiveView(rollout, source)),
  ];
}
