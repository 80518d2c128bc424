// The reward lab. The server does the maths.
import { api, link, oneAtATime, parameter, refusal, remember, send } from "../lib/api.js";
import { button } from "../lib/controls.js";
import { badge, empty, fill, h, main, muted, note, remark, section } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { promptCard, signed, signedBar } from "../rollouts/parts.js";

const ADVANTAGES = [["grpo", "GRPO", "sum, then normalise"], ["gdpo", "GDPO, per group", "normalise, then sum"], ["difference", "Difference", "GDPO less GRPO"], ["gdpo_whitened", "GDPO, as in verl", "whitened over tokens"]];
const LONGEST_IN_ADDRESS = 6000;
const NOISE = 1e-4; // a smaller advantage comes from the formulas' epsilons
const run = parameter("run"), id = parameter("id");
const [sheet, trouble, findings, remarks] = [h(".card.scroll"), h("div"), h("div"), h("div")];
let start, table, outputs;

const original = () => ({ ...structuredClone(start.table), rows: start.table.rows.map((row, index) => ({ ...structuredClone(row), id: start.ids[index] })) });

/** An edited table travels in the address, and is used only if the server accepts it. */
async function shared() {
  if (!parameter("table")) return null;
  try {
    const given = JSON.parse(parameter("table"));
    await send("POST", "lab", {}, given ?? {});
    return given;
  } catch (error) {
    start.notes.push(`The table in this address can't be used. ${error instanceof SyntaxError ? "It is incomplete." : refusal(error)}`);
    return null;
  }
}

function showResult(result) {
  const largest = Math.max(...result.rows.flatMap((row) => ADVANTAGES.map(([name]) => Math.abs(row[name]))));
  result.rows.forEach((row, index) => {
    const { element, scores, total, advantages } = outputs[index];
    element.classList.toggle("flagged", result.findings.some(({ better, worse }) => index === better || index === worse));
    scores.forEach((cell, column) => fill(cell, row.normalised[column] !== null && ["z ", signed(row.normalised[column], 2)]));
    fill(total, number(row.total));
    const shown = ADVANTAGES.map(([name]) => (row[name] && Math.abs(row[name]) < NOISE ? 0 : row[name]));
    advantages.forEach((cell, column) => fill(cell, signed(shown[column]), signedBar(shown[column], largest)));
  });
  const light = (rows) => outputs.forEach(({ element }, index) => element.classList.toggle("lit", rows.includes(index)));
  const found = result.findings.map(({ kind, text, better, worse }) => h("p", { onpointerenter: () => light([better, worse]), onpointerleave: () => light([]) }, badge("warning", kind), text));
  fill(findings, h(".card.findings", found.length ? found : h("p.muted", "Summing hides nothing here: GRPO separates, in the same order, every pair that GDPO does.")));
  fill(remarks, ["z is a component's distance from the group's mean, in standard deviations. An empty cell is left out.", ...result.notes].map(remark));
}

const recompute = oneAtATime(async () => {
  const asked = outputs;
  try {
    if (sheet.querySelector("input:invalid")) throw Object.assign(new Error("a marked cell needs a number, and tokens a whole one"), { status: 400 });
    const result = await send("POST", "lab", {}, table);
    if (asked === outputs) showResult(result);
    fill(trouble);
  } catch (error) {
    fill(trouble, note(refusal(error)));
  }
  sheet.classList.toggle("stale", trouble.hasChildNodes());
});

function edited() {
  const text = JSON.stringify(table);
  remember({ table: text !== JSON.stringify(original()) && text.length < LONGEST_IN_ADDRESS ? text : null });
  recompute();
}

const reshaping = (change) => () => (change(), drawSheet(), edited());

function numberCell(owner, key, label, limits) {
  const oninput = ({ target }) => ((owner[key] = target.value === "" ? null : target.valueAsNumber), edited());
  const value = Number.isInteger(owner[key]) ? owner[key] : owner[key] && Number(owner[key].toPrecision(7)); // a trainer's 0.2 is 0.20000000298
  return h("input", { type: "number", step: "any", value, "aria-label": label, oninput, ...limits });
}

const remover = (label, allowed, remove) => h("button.quiet", { "aria-label": label, title: label, disabled: !allowed, onclick: reshaping(remove) }, "×");

function componentHeading(name, column) {
  const rename = ({ target }) => ((table.components[column] = target.value), edited());
  const remove = () => [table.components, table.weights, ...table.rows.map((row) => row.rewards)].forEach((list) => list.splice(column, 1));
  return h("th.component",
    h("div", h("input", { type: "text", value: name, "aria-label": `Name of component ${column + 1}`, oninput: rename }), remover(`Remove ${name}`, table.components.length > 1, remove)),
    h("label", numberCell(table.weights, column, `Weight of ${name}`, { required: true }), "weight"));
}

function drawSheet() {
  outputs = table.rows.map((row, index) => {
    const name = `rollout ${index + 1}`, scores = row.rewards.map(() => h("small.muted")), total = h("td.number.total"), advantages = ADVANTAGES.map(([key]) => h(`td.number.${key}`));
    const element = h("tr",
      h("td", h(Number.isInteger(row.id) && run ? "a" : "span", { href: row.id && run && link("rollout", { run, id: row.id }) }, count(index + 1))),
      row.rewards.map((_, column) => h("td.component", numberCell(row.rewards, column, `${table.components[column]} of ${name}`), scores[column])),
      h("td", numberCell(row, "length", `Tokens of ${name}`, { min: 1, step: 1, required: true })),
      total, advantages, h("td", remover(`Remove ${name}`, table.rows.length > 1, () => table.rows.splice(index, 1))));
    return { element, scores, total, advantages };
  });
  const headings = [h("th", "Rollout"), table.components.map(componentHeading), h("th", "Tokens"), h("th.number.total", "Sum"), ADVANTAGES.map(([, title, how]) => h("th.number", h("b", title), h("small", how))), h("th")];
  fill(sheet, h("table.lab", h("thead", h("tr", headings)), h("tbody", outputs.map(({ element }) => element))));
}

function addComponent() {
  table.components.push(`reward ${table.components.length + 1}`);
  table.weights.push(1);
  for (const row of table.rows) row.rewards.push(0);
}

async function draw(reply) {
  start = reply;
  table = (await shared()) ?? original();
  const addRollout = () => table.rows.push({ rewards: table.components.map(() => 0), length: table.rows.at(-1).length });
  const origin = start.step === null ? "An example. To load a real group, open it among a run's rollouts." : h("a", { href: link("group", { run, id }) }, `${run}, a group of step ${count(start.step)}`);
  fill(main,
    h(".section-head", h("h1", "Reward lab"), muted(origin),
      h(".controls", [["Add a rollout", addRollout], ["Add a component", addComponent], ["Reset", () => (table = original())]].map(([label, change]) => button(label, reshaping(change))))),
    start.notes.map((each) => note(each)), start.prompt && h(".lab-prompt", promptCard(start.prompt)), sheet, trouble, remarks,
    section("Where summing hides a difference", findings));
  drawSheet();
  recompute();
}

(run && id ? api("lab/group", { run, id }) : api("lab/example")).then(draw, (error) => fill(main, empty("The lab can't open this group", refusal(error), h("br"), h("a.button", { href: link("lab") }, "Open the example"))));
