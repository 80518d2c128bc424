// The small pieces that every view of a rollout shares.
import { link } from "../lib/api.js";
import { badge, h, muted } from "../lib/dom.js";
import { count, counted, number } from "../lib/format.js";
import { isNumber } from "../lib/numbers.js";

const ON_ONE_LINE = 60;
const REASONS = { best: "best", worst: "worst", longest: "longest", gap: "largest gap", random: "random" };

/** Anything from a rollout goes through this: `h` would take an object for attributes. */
export function asText(value) {
  if (typeof value === "string") return value;
  const compact = JSON.stringify(value) ?? "";
  return compact.length > ON_ONE_LINE ? JSON.stringify(value, null, 2) : compact;
}

export const byReward = (rollouts) => rollouts.toSorted((one, other) => isNumber(other.reward) - isNumber(one.reward) || other.reward - one.reward || 0);

export const modelText = (text, nothing = "Empty") => (text ? h(".model-text", asText(text)) : h(".model-text.muted", nothing));

/** Trainers leave special tokens out of the text, so a response of many tokens may have none. */
export function responseText({ response, length, redacted }, selector = ".model-text") {
  if (response?.trim()) return h(selector, response);
  return h(`${selector}.muted`, response ? "Only white space" : length && !redacted ? `${counted(length, "token")}, and no text` : "Empty");
}

export const labelled = (label, ...content) => h(".card.labelled", h("h3", label), content);
export const promptCard = (prompt) => labelled("Prompt", modelText(prompt, "No prompt is stored."));

export function signed(value, digits = 3) {
  if (!isNumber(value)) return muted(number(value));
  const shown = Math.abs(value) < 1e-9 ? 0 : value;
  return h(shown > 0 ? "span.above" : shown < 0 ? "span.below" : "span.muted", shown > 0 ? "+" : shown < 0 ? "−" : "", number(Math.abs(shown), digits));
}

/** A bar from a middle line, which `largest` fills. */
export function signedBar(value, largest) {
  const share = isNumber(value) && largest > 0 ? (50 * Math.abs(value)) / largest : 0;
  return h("span.signed-bar", h(value < 0 ? "i.below" : "i.above", { style: { width: `${share}%`, left: `${value < 0 ? 50 - share : 50}%` } }));
}

export function flags({ validation, finish_reason, cut, redacted }) {
  return [
    validation && badge("plain", "validation"),
    finish_reason === "length" && badge("warning", "truncated"),
    cut && badge("plain", "shortened"),
    redacted && badge("plain", "redacted"),
  ].filter(Boolean);
}

const keptAs = (rollout) => (rollout.kept ?? []).map((reason) => REASONS[reason]).filter(Boolean).join(", ");

/** Null if every rollout was kept. With `rollout`, it says why that one's group was. */
export function sampleNote(kept, made, rollout) {
  const why = rollout && keptAs(rollout) ? `This group was kept as: ${keptAs(rollout)}.` : "The sample favours extremes, so it is not typical of the run.";
  return kept < made ? h("p.note.sample", h("b", "A sample: "), `${count(kept)} of ${count(made)} rollouts were kept. `, why) : null;
}

/** Rollouts with the same `keyOf`, in their order. */
export const gathered = (rollouts, keyOf) => [...Map.groupBy(rollouts, keyOf).values()];
export const groupKey = ({ id, step, validation, group, prompt_id }) => JSON.stringify([step, validation, prompt_id, group ?? id]);

/** `open` is the attributes of the link to the rollout. */
export function responseCard(rollout, open, title = `Rollout ${rollout.id}`) {
  const scores = Object.entries(rollout.rewards ?? {}), isWhole = scores.length === 1 && scores[0][1] === rollout.reward;
  const components = !isWhole && scores.map(([name, value]) => h("span", `${name} `, h("b", number(value, 3))));
  return h("article.card.response",
    h("header", h("a", open, title),
      h("span.figure", "reward ", h("b", number(rollout.reward, 3))),
      rollout.advantage != null && h("span.figure", "advantage ", h("b", signed(rollout.advantage)))),
    responseText(rollout),
    h("footer", flags(rollout), components, rollout.length != null && h("span.length", counted(rollout.length, "token"))));
}

export const toRollout = (run, { id }) => ({ href: link("rollout", { run, id }) });

/** A page's heading, and the other views of the same rollout. */
export function viewsOf(run, rollout, current, title) {
  const { id, step, prompt_id } = rollout;
  const views = [
    ["Rollout", link("rollout", { run, id })],
    ["Group", link("group", { run, id })],
    ["Prompt across training", rollout.prompt && link("prompt", { run, prompt_id })],
    ["Reward lab", link("lab", { run, id })],
  ].filter(([label, href]) => href && label !== current);
  return h(".section-head", h("h2", h("a", { href: link("rollouts", { run, step }) }, `Step ${count(step)}`), muted(" / "), title), flags(rollout),
    h(".controls", views.map(([label, href]) => h("a.button", { href }, label))));
}
