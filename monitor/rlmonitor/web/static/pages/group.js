// A group's responses, side by side.
import { facts, h, muted, note, section } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { isNumber, mean } from "../lib/numbers.js";
import { showRollout } from "../rollouts/opening.js";
import { byReward, promptCard, responseCard, sampleNote, toRollout, viewsOf } from "../rollouts/parts.js";

showRollout((run, { rollout, group, step }) => {
  const rewards = group.map((each) => each.reward).filter(isNumber), [low, high] = [Math.min(...rewards), Math.max(...rewards)];
  return [
    viewsOf(run, { ...rollout, finish_reason: null, cut: false, redacted: false }, "Group", "Group"),
    facts([
      ["Responses", [count(group.length), rollout.group_size > group.length && muted(` of ${count(rollout.group_size)}`)]],
      ["Mean reward", number(mean(rewards))],
      ["Lowest", rewards.length ? number(low) : null],
      ["Highest", rewards.length ? number(high) : null],
      ["Task", rollout.task_id],
      ["Data source", rollout.data_source],
    ]),
    sampleNote(step.kept, step.total, rollout),
    rewards.length > 1 && low === high && note("Every response has the same reward, so comparing them teaches the model nothing."),
    promptCard(rollout.prompt),
    section(["Responses", muted("The highest reward first")], h(".responses", byReward(group).map((each) => responseCard(each, toRollout(run, each))))),
  ];
});
