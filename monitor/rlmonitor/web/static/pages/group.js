// A group's responses, side by side.
import { facts, h, section } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { showRollout } from "../rollouts/opening.js";
import { byReward, isNumber, mean, note, promptCard, responseCard, sampleNote, toRollout, viewsOf } from "../rollouts/parts.js";

showRollout((run, { rollout, group, step }) => {
  const rewards = group.map((each) => each.reward).filter(isNumber), [low, high] = [Math.min(...rewards), Math.max(...rewards)];
  return [
    viewsOf(run, { ...rollout, finish_reason: null, cut: false, redacted: false }, "Group", "Group"),
    facts([
      ["Responses", [count(group.length), rollout.group_size > group.length && h("span.muted", ` of ${count(rollout.group_size)}`)]],
      ["Mean reward", number(mean(rewards))],
      ["Lowest", rewards.length ? number(low) : null],
      ["Highest", rewards.length ? number(high) : null],
      ["Task", rollout.task_id],
      ["Data source", rollout.data_source],
    ]),
    sampleNote(step.kept, step.total, rollout),
    rewards.length > 1 && low === high && note("Every response has the same reward, so comparing them teaches the model nothing."),
    promptCard(rollout.prompt),
    section(["Responses", h("span.muted", "The highest reward first")], h(".responses", byReward(group).map((each) => responseCard(each, toRollout(run, each))))),
  ];
});
