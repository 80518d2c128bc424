// Several runs on one step axis.
import { Board } from "../charts/board.js";
import { keyBrowser } from "../charts/key_browser.js";
import { api, link, poll } from "../lib/api.js";
import { colorOf } from "../lib/canvas.js";
import { empty, fill, h, main, muted, section, stateLabel, swatch, table, update } from "../lib/dom.js";
import { count, duration, number } from "../lib/format.js";
import { marksOf } from "../run/status.js";

const runs = [...new Set(new URLSearchParams(location.search).getAll("run"))];
const board = new Board({ shared: true });
const lineOf = (place, key, member) => ({ run: runs[place], key, label: member ? `${runs[place]}: ${member}` : runs[place], color: colorOf(place) });
const keys = keyBrowser(board, (key) => runs.map((_, place) => lineOf(place, key)));
const [picker, summaries, signals, settings] = [h("span"), h("div"), h("div"), h("div")];
const named = (run) => h("span.named", swatch(colorOf(runs.indexOf(run))), h("a", { href: link("run", { run }) }, run));
let heard = null;

/** A signal lines up across runs even where their keys differ. So does a family, unless a run has several of it: then each gets a chart. */
function sharedPanels(overviews) {
  const all = overviews.flatMap(({ panels }, place) => panels.flatMap((panel) => panel.lines.map((line) => ({ ...line, panel, place }))));
  return [...Map.groupBy(all, ({ panel }) => panel.name).values()].flatMap((lines) => {
    const [{ panel }] = lines, byMember = Map.groupBy(lines, ({ label }) => label);
    if (lines.some((line) => line.panel.lines.length > 1)) {
      return [...byMember].map(([label, own]) => ({ ...panel, title: `${panel.title}: ${label}`, lines: own.map(({ place, key }) => lineOf(place, key)) }));
    }
    return { ...panel, lines: lines.map(({ place, key, label }) => lineOf(place, key, label !== key && label)) };
  });
}

function summaryTable(rows) {
  return table(["Run", "State", "Health", ">Step", ">Reward", ">Step time", ""], rows.map(([run, state, health, step, reward, pace]) => [
    named(run), stateLabel(state), h(`span.${health.level}-text`, { title: health.sentence }, health.verdict),
    count(step), number(reward), duration(pace),
    h("a.muted", { href: link("compare", { run: runs.filter((other) => other !== run) }), "aria-label": `Remove ${run}` }, "Remove"),
  ]));
}

function differenceTable(differences) {
  const isPartial = ({ values }) => values.includes(null); // under two trainers, nearly every setting is
  const rows = differences.toSorted((one, other) => isPartial(one) - isPartial(other)).map(({ setting, values }) => [h("code", setting), ...values.map((value) => (value === null ? muted("not set") : h("code", value)))]);
  return runs.length > 1 && section("Differences in configuration", rows.length ? h(".tall", table(["Setting", ...runs.map(named)], rows)) : h("p.muted", "None."));
}

fill(main, h(".section-head", h("h1", "Compare"), picker),
  runs.length
    ? [summaries, settings, h("div", h(".toolbar", board.controls()), signals, keys.element)]
    : h(".card", empty("Choose runs to compare", "Add them here, or tick them in ", h("a", { href: link("") }, "the list of runs"), ".")));

api("runs").then((all) => {
  const onchange = ({ target }) => location.assign(link("compare", { run: [...runs, target.value] }));
  const others = all.filter(({ run, unreadable }) => !runs.includes(run) && !unreadable).map(({ run }) => h("option", { value: run }, run));
  fill(picker, h("select", { "aria-label": "Add a run", onchange }, h("option", { hidden: true }, "Add a run…"), others));
});

if (runs.length) poll(async () => {
  const overviews = await Promise.all(runs.map((run) => api("overview", { run })));
  update(summaries, overviews.map(({ summary: each, health }) => [each.run, each.state, health, each.step, each.reward, each.seconds_per_step]), summaryTable);
  update(signals, sharedPanels(overviews), (panels) => panels.length > 0 && section("Signals", board.grid(panels)));
  keys.show([...new Set(overviews.flatMap((overview) => overview.keys))]);
  board.setMarks(overviews.flatMap((overview, place) => marksOf(overview).map((mark) => ({ ...mark, fromStep: null, run: runs[place], label: `${runs[place]}: ${mark.label}` }))));
  const news = JSON.stringify(overviews.map(({ summary }) => [summary.step, summary.attempts]));
  if (news === heard) return board.loadVisible();
  update(settings, await api("differences", { run: runs }), differenceTable);
  await board.refresh();
  heard = news;
}, 3);
