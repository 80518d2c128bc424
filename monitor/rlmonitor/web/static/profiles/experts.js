// An experts profile: the heatmap of a chosen step, role and rank, and how uneven each of them is.
import { parameter, remember } from "../lib/api.js";
import { linkButton, select } from "../lib/controls.js";
import { facts, fill, h, muted, section } from "../lib/dom.js";
import { count, percent } from "../lib/format.js";
import { highest } from "../lib/numbers.js";
import { heatmapView, times } from "./heatmap.js";
import { clipped, longTable, titleOf } from "./parts.js";

const FIELDS = { step: "Step", role: "Role", rank: "Rank" };

function figures(heatmap, encoding) {
  return facts([["Mean imbalance", times(heatmap.mean_imbalance)], ["Worst layer", times(heatmap.worst_imbalance)], ["Variation", percent(heatmap.variation)],
    ["Unused", percent(heatmap.unused_share)], ["Layers", count(heatmap.tokens.length)], ["Experts", count(heatmap.tokens[0].length)],
    ["Read as", encoding === "totals" ? "Running totals" : "Counts"]]);
}

function hottestView(heatmaps) {
  const hottest = heatmaps.flatMap((heatmap) => heatmap.hottest).sort((one, other) => other.times_mean - one.times_mean);
  const row = ({ layer, expert, tokens, times_mean }) => [`Layer ${layer} · expert ${expert}`, count(tokens), times(times_mean)];
  return section(["Hottest experts", muted(titleOf(heatmaps[0]))],
    hottest.length ? longTable(["Expert", ">Tokens", ">Times the mean"], hottest, row) : h(".card.none", "Every expert has the same load."));
}

export function expertsView({ result: { heatmaps, encoding } }) {
  const [controls, maps, hottest] = [h(".controls"), h("div"), h("div")], fields = Object.keys(FIELDS);
  const byImbalance = [...heatmaps].sort((one, other) => other.worst_imbalance - one.worst_imbalance), most = Math.max(2, byImbalance[0].worst_imbalance);
  const agreement = (heatmap, other) => fields.filter((field) => heatmap[field] === other[field]).length;

  function show(chosen) {
    // One worker has several heatmaps if its layers differ in their number of experts.
    const own = heatmaps.filter((heatmap) => agreement(heatmap, chosen) === fields.length), focused = document.activeElement.ariaLabel;
    fill(controls, fields.map((field) => {
      const values = [...new Set(heatmaps.map((heatmap) => heatmap[field]))].sort((one, other) => (one < other ? -1 : 1));
      const nearest = (place) => highest(heatmaps.filter((heatmap) => heatmap[field] === values[place]), (heatmap) => agreement(heatmap, chosen));
      return select(FIELDS[field], values.map((value) => value ?? "Unknown"), values.indexOf(chosen[field]), (place) => choose(nearest(place)));
    }));
    [...controls.querySelectorAll("select")].find((each) => each.ariaLabel === focused)?.focus();
    fill(maps, own.map((heatmap) => [figures(heatmap, encoding), heatmapView(heatmap, most)]));
    fill(hottest, hottestView(own));
  }

  function choose(heatmap) {
    remember(Object.fromEntries(fields.map((field) => [field, heatmap[field]])));
    show(heatmap);
  }

  show(heatmaps.find((heatmap) => fields.every((field) => String(heatmap[field] ?? "") === (parameter(field) ?? ""))) ?? byImbalance[0]);
  const open = (heatmap) => (choose(heatmap), controls.scrollIntoView({ block: "nearest" }));
  const row = (heatmap) => [clipped(titleOf(heatmap), linkButton(titleOf(heatmap), () => open(heatmap))), times(heatmap.mean_imbalance), times(heatmap.worst_imbalance), percent(heatmap.unused_share)];
  const all = section(["Imbalance", muted("A layer's busiest expert over its mean, with the most uneven first")], longTable(["Dump", ">Mean", ">Worst", ">Unused"], byImbalance, row));
  return [controls, maps, h(".pair", hottest, all)];
}
