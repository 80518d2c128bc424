// An offline report with rollouts: the run's page, and a second tab for the steps that were chosen.
import "./run.js";
import { embedded } from "../lib/api.js";
import { choice } from "../lib/controls.js";
import { fill, h, main, muted, note, section } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { rolloutDetail } from "../rollouts/detail.js";
import { byReward, flags, promptCard, responseCard, sampleNote } from "../rollouts/parts.js";

const LIMITS = "This file holds answers that were computed when it was written, under the run's own algorithm. It can't switch the algorithm, vary the ratio or open the reward lab: those need the server.";
const steps = embedded.rollouts, pane = h(".exported", { hidden: true });
const tabs = [h("a", { href: "#overview" }, "Overview"), h("a", { href: "#step-0" }, "Rollouts")];
const open = ({ id }) => ({ href: `#rollout-${id}` });
const stepName = ({ counts }) => `Step ${count(counts.step)}${counts.validation ? ", validation" : ""}`;

function unpack(packed) {
  const bytes = new Blob([Uint8Array.from(atob(packed), (character) => character.charCodeAt(0))]);
  return new Response(bytes.stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function stepView(index) {
  const { counts, groups } = steps[index];
  return [
    choice(Object.fromEntries(steps.map((step, each) => [each, stepName(step)])), String(index), (each) => (location.hash = `step-${each}`)),
    sampleNote(counts.kept, counts.total),
    groups.map((group, place) => section([`Group ${place + 1}`, group[0].task_id != null && muted(`Task ${group[0].task_id}`)],
      promptCard(group[0].prompt), h(".responses", byReward(group).map((each) => responseCard(each, open(each)))))),
  ];
}

async function rolloutView({ index, group, rollout }) {
  const { perToken, colours, cards } = await unpack(rollout.packed);
  const source = { positions: new Set(Object.keys(cards).map(Number)), colours: () => colours, cards: ({ position }) => cards[position] };
  return [
    h(".section-head", h("h2", h("a", { href: `#step-${index}` }, stepName(steps[index])), muted(" / "), `Rollout ${rollout.id}`), flags(rollout)),
    note(LIMITS),
    rolloutDetail({ rollout: { ...rollout, ...perToken }, group, step: steps[index].counts }, source, open),
  ];
}

const places = new Map(steps.flatMap(({ groups }, index) => groups.flatMap((group) => group.map((rollout) => [`#rollout-${rollout.id}`, { index, group, rollout }]))));

async function show() {
  const { hash } = location, index = steps.findIndex((_, each) => hash === `#step-${each}`);
  const content = places.has(hash) ? await rolloutView(places.get(hash)) : index >= 0 && stepView(index);
  if (hash !== location.hash) return;
  fill(pane, content);
  [main.hidden, pane.hidden] = [Boolean(content), !content];
  tabs.forEach((tab, each) => (tab.ariaCurrent = each === Number(main.hidden) ? "page" : null));
  if (content) scrollTo(0, 0);
}

const head = document.querySelector(".run-head");
head.classList.remove("plain");
head.append(h("nav.tabs", tabs));
main.after(pane);
addEventListener("hashchange", show);
show();
