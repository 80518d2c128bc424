// A response's tokens beside the cards of the chosen one, with the switches of colour, algorithm and ratio.
import { numberParameter, oneAtATime, parameter, refusal, remember } from "../lib/api.js";
import { button, choice } from "../lib/controls.js";
import { fill, h, muted, note, remark, update } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { tooltipRow } from "../lib/tooltip.js";
import { formulaCards } from "./cards.js";
import { MEASURES, scaleOf } from "./colours.js";
import { labelled, responseText } from "./parts.js";
import { tokenElement, TokenView } from "./tokens.js";

const PER_TOKEN = ["action_mask", "logprobs", "old_logprobs", "ref_logprobs", "rollout_logprobs", "advantages", "values"];
const FIRST_CHOICES = ["logprob", "advantage", "mask"];

function textsOf(rollout) {
  const numbers = PER_TOKEN.map((name) => rollout[name]).find(Boolean) ?? [];
  return rollout.tokens ?? rollout.token_ids?.map((id) => `[${id}]`) ?? numbers.map(() => "▪");
}

/** The slider is in octaves, from 1/4 to 4. */
function ratioControl(start, onChange) {
  const slider = h("input", { type: "range", min: -2, max: 2, step: 0.02, "aria-label": "Ratio, as a slider", oninput: () => set(Number((2 ** slider.value).toPrecision(3))) });
  const box = h("input.ratio", { type: "number", min: 1e-8, max: 1e4, step: "any", "aria-label": "Ratio", oninput: () => box.checkValidity() && set(box.value ? box.valueAsNumber : null, true) });
  const reset = button("Reset", () => set(null));
  function show(ratio, typed) {
    slider.value = Math.log2(ratio ?? 1);
    if (!typed) box.value = ratio ?? "";
    reset.disabled = ratio === null;
  }
  const set = (ratio, typed) => (show(ratio, typed), onChange(ratio));
  show(start);
  return { box, set, elements: [h("label", "Ratio", slider), box, reset] };
}

/**
 * `source.colours({algorithm, ratio})` and `source.cards({position, algorithm, ratio})` ask the server, or a report.
 * A report's source has `positions`, the tokens that it has cards for, and can't vary the rest.
 */
export function objectiveView(rollout, source) {
  const texts = textsOf(rollout), { action_mask: mask } = rollout, fixed = source.positions;
  const asked = numberParameter("position"), first = Math.max(0, mask?.indexOf(true) ?? 0);
  const view = { position: Number.isInteger(asked) && texts[asked] != null ? asked : first, algorithm: parameter("algorithm"), ratio: numberParameter("ratio"), colour: parameter("colour") };
  const [measures, legend, switcher, notes, chosen, cards] = [h("div"), h(".token-legend"), h("label"), h("div"), h("div"), h("div")];
  const isMarked = (position) => fixed?.size < texts.length && fixed.has(position);
  const tokens = texts.length > 0 && new TokenView(texts, { onChoose: (position) => change({ position }), describe, isMarked });
  const ratio = ratioControl(view.ratio, (value) => change({ ratio: value }));
  let colours = null, coloursFor = null;

  const figures = (position) => Object.entries(MEASURES).filter(([name]) => colours?.arrays[name]).map(([name, { label }]) => [label, number(colours.arrays[name][position])]);

  function heading(position) {
    const start = texts.findLastIndex((text, index) => index <= position && text !== ""), id = rollout.token_ids?.[position];
    const remarks = [`token ${count(position + 1)} of ${count(texts.length)}`, id >= 0 && `id ${id}`, start < position && "the rest of a character", mask?.[position] === false && "not written by the model"];
    return h(".token-name", tokenElement(texts[start] ?? ""), muted(remarks.filter(Boolean).join(" · ")));
  }

  function describe(position) {
    return [heading(position), figures(position).map(([label, value]) => tooltipRow(null, label, h("b", value)))];
  }

  function paint() {
    const offered = (name) => name === "mask" || (Object.hasOwn(MEASURES, name) && colours.arrays[name] !== null);
    const measure = [view.colour, ...FIRST_CHOICES].find(offered), names = Object.keys(MEASURES);
    const scale = scaleOf(measure, colours.arrays, mask);
    tokens.colour(scale);
    fill(legend, scale.legend);
    update(measures, names.map(offered), () => {
      const buttons = choice(Object.fromEntries(names.map((name) => [name, MEASURES[name].label])), measure, (colour) => (change({ colour }), paint()));
      names.forEach((name, index) => offered(name) || Object.assign(buttons.children[index], { disabled: true, title: `This needs ${MEASURES[name].needs}.` }));
      return buttons;
    });
  }

  function showAlgorithms({ algorithms, algorithm, own, notes: remarks, refused }) {
    const onchange = ({ target }) => change({ algorithm: target.value === own ? null : target.value });
    const options = algorithms.map(({ id, name }) => h("option", { value: id }, id === own ? `${name} (this run)` : name));
    update(switcher, algorithms, () => ["Algorithm", h("select", { onchange, disabled: Boolean(fixed), "aria-label": "Algorithm" }, options)]);
    switcher.querySelector("select").value = algorithm;
    fill(notes, remark(algorithms.find(({ id }) => id === algorithm).summary), remarks.map((each) => note(each)), refused.map((each) => note("An algorithm file was refused: ", each)));
  }

  const refresh = oneAtATime(async () => {
    const { position, algorithm, ratio: value } = view, wanted = JSON.stringify([algorithm, value]);
    try {
      const [explanation, fresh] = await Promise.all([source.cards({ position, algorithm, ratio: value }), wanted !== coloursFor && source.colours({ algorithm, ratio: value })]);
      if (fresh) {
        [colours, coloursFor] = [fresh, wanted];
        showAlgorithms(colours);
        if (tokens) paint();
      }
      if (tokens) tokens.choose(position);
      if (explanation && value === null) ratio.box.placeholder = number(explanation.terms.r?.value ?? 1);
      fill(chosen, tokens && heading(position));
      fill(cards, explanation ? formulaCards(explanation) : [h(".card.token-figures", describe(position).slice(1)), note("This file has the cards of the underlined tokens only.")]);
    } catch (error) {
      fill(cards, note(refusal(error), " ", (algorithm !== null || value !== null) && button("Show the run's own", () => (change({ algorithm: null }), ratio.set(null)))));
    }
  });

  function change(changes) {
    Object.assign(view, changes);
    remember(changes);
    if ("position" in changes) tokens.choose(view.position);
    if (!("colour" in changes)) refresh();
  }

  refresh();
  const unread = !rollout.tokens && remark("The tokens' text is not stored. Give a tokenizer to read them.");
  const response = tokens
    ? [h(".card.token-card", h("header", measures, legend), tokens.element), unread, !rollout.tokens && labelled("Response", responseText(rollout))]
    : [labelled("Response", responseText(rollout)), remark("No tokens are stored for this rollout, so the cards stop at its advantage.")];
  return h(".objective", h(".response-side", response), h(".working", h(".controls", switcher, tokens && !fixed && ratio.elements), notes, chosen, cards));
}
