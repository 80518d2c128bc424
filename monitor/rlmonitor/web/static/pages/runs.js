// The list of runs.
import { api, link, parameter, poll, remember } from "../lib/api.js";
import { matcher, searchBox, sortHeading } from "../lib/controls.js";
import { badge, empty, fill, h, main, muted, stateLabel, update } from "../lib/dom.js";
import { ago, count, counted, duration, number, phrase, remaining } from "../lib/format.js";

const AT_A_TIME = 100;
const COLUMNS = {
  run: ["Run", (run) => run.run],
  state: ["State", (run) => ["running", "failed", "lost", "finished"].indexOf(run.state)],
  alerts: ["Alerts", (run) => -(run.critical.length * 100 + run.warnings.length)],
  reward: ["Reward", (run) => run.reward],
  step: ["Step", (run) => run.step],
  pace: ["Step time", (run) => run.seconds_per_step],
  remaining: ["Remaining", remaining],
  heard: ["Last contact", (run) => -run.heard_ns],
};

let runs = [], rows = new Map(), shown = AT_A_TIME;
let search = parameter("q") ?? "", sort = parameter("sort") ?? "";
const chosen = new Set(), collator = new Intl.Collator("en", { numeric: true });
const head = h("tr"), body = h("tbody"), totals = h("span.muted"), footer = h("div");
const list = h(".card.scroll", { hidden: true }, h("table.runs", h("thead", head), body));
const compare = h("button", { disabled: true, onclick: () => location.assign(link("compare", { run: [...chosen] })) }, "Compare");

function sparkline(values) {
  const svg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [picture, line] = [svg("svg"), svg("polyline")], low = Math.min(...values), span = Math.max(...values) - low;
  const points = values.map((value, index) => `${(index / (values.length - 1)) * 100},${span && span < Infinity ? 24 - ((value - low) / span) * 22 : 13}`);
  picture.setAttribute("viewBox", "0 0 100 26");
  picture.setAttribute("preserveAspectRatio", "none");
  line.setAttribute("points", values.length > 1 ? points.join(" ") : "");
  picture.append(line);
  return picture;
}

function cells([run, heard]) {
  const [project, ...name] = run.run.split("/");
  const onchange = ({ target }) => {
    chosen[target.checked ? "add" : "delete"](run.run);
    fill(compare, chosen.size ? `Compare ${chosen.size}` : "Compare").disabled = chosen.size < 2;
  };
  const alerts = (severity, names) => names.map((name) => h(`a.badge.${severity}`, { href: link("alert", { run: run.run, name }) }, phrase(name)));
  return [
    h("td", h("input", { type: "checkbox", "aria-label": `Compare ${run.run}`, checked: chosen.has(run.run), onchange })),
    h("td.name", h("a", { href: link("run", { run: run.run }), title: run.run }, muted(`${project}/`), name.join("/"))),
    h("td", stateLabel(run.state, run.reason)),
    h("td", h(".badges", alerts("critical", run.critical), alerts("warning", run.warnings), run.dropped > 0 && badge("plain", `${count(run.dropped)} dropped`))),
    h("td", h(".spark", sparkline(run.reward_trend), number(run.reward, 3))),
    h("td.number", count(run.step), run.total_steps ? h("span.muted.total", ` / ${count(run.total_steps)}`) : null),
    h("td.number", duration(run.seconds_per_step)),
    h("td.number", duration(remaining(run))),
    h("td.number.muted", heard),
  ];
}

function sorted(found) {
  const name = sort.replace(/^-/, ""), direction = sort.startsWith("-") ? -1 : 1;
  const valueOf = Object.hasOwn(COLUMNS, name) ? COLUMNS[name][1] : (run) => Number(run.state !== "running");
  return found.sort((first, second) => {
    const [one, other] = [valueOf(first), valueOf(second)];
    if (one == null || other == null) return (one == null) - (other == null);
    return direction * (typeof one === "string" ? collator.compare(one, other) : one - other);
  });
}

function headings() {
  return [h("th"), Object.entries(COLUMNS).map(([name, [title]], place) => {
    const onclick = () => (remember({ sort: (sort = sort === name ? `-${name}` : name) }), draw());
    const order = sort === name ? "ascending" : sort === `-${name}` ? "descending" : null;
    return sortHeading(place > 3 ? "th.number" : "th", title, order, onclick);
  })];
}

function draw() {
  const matches = matcher(search);
  const found = sorted(runs.filter((run) => matches([run.run, run.state, ...run.critical, ...run.warnings].join(" "))));
  rows = new Map(found.slice(0, shown).map((run) => [run.run, update(rows.get(run.run) ?? h("tr"), [{ ...run, heard_ns: 0 }, run.heard_ns ? ago(run.heard_ns) : "–"], cells)]));
  const wanted = [...rows.values()];
  if (wanted.length !== body.children.length || wanted.some((row, place) => body.children[place] !== row)) fill(body, wanted);
  update(head, sort, headings);
  list.hidden = !found.length;
  const troubled = runs.filter((run) => run.critical.length).length, running = runs.filter((run) => run.state === "running").length;
  fill(totals, runs.length > 0 && `${counted(runs.length, "run")} · ${running} running${troubled ? ` · ${troubled} with a critical alert` : ""}`);
  update(footer, [runs.length > 0, found.length, shown], () => {
    if (!runs.length) return welcome();
    if (!found.length) return empty("No run matches", "Search looks at names, states and alerts.");
    return found.length > shown && h("button.more", { onclick: () => ((shown += AT_A_TIME), draw()) }, `Show more of ${count(found.length)}`);
  });
}

function notice({ name, severity, summary }) {
  return h(`.health.${severity}`, h("p", h("b", `${phrase(name)}. `), summary), h("a.button", { href: `${link("runbooks")}#${encodeURIComponent(name)}` }, "Runbook"));
}

function welcome() {
  const ways = [
    ["verl", `trainer.logger='["console","rlmonitor"]'`],
    ["TRL", "rlmonitor.attach(trainer)"],
    ["Your own loop", 'rlmonitor.init("project", "name")\nrlmonitor.log({"reward": 0.4})'],
    ["A log that you have", "rlmonitor import train.log"],
    ["Just to look around", "rlmonitor up --demo"],
  ];
  return h(".card.empty", h("h3", "No runs yet"), h("p", "A run appears here as soon as it reports."),
    h("dl.ways", ways.map(([name, code]) => [h("dt", name), h("dd", h("pre", code))])));
}

const box = searchBox("Search runs", search, (text) => (remember({ q: (search = text) }), draw()));
const notices = h(".notices");
fill(main, notices, h(".section-head", h("h1", "Runs"), totals, box, compare), list, footer);
poll(async () => {
  const [listed, general] = await Promise.all([api("runs"), api("notices")]);
  runs = listed;
  update(notices, general, () => general.map(notice));
  draw();
}, 3);
