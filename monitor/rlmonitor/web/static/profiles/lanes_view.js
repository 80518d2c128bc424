// The lanes of a timeline profile, with their controls.
import { numberParameter, parameter, remember } from "../lib/api.js";
import { choice, select } from "../lib/controls.js";
import { h, legend, muted } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { sum } from "../lib/numbers.js";
import { gestureHint, laneFilter, zoomButtons } from "../timeline/controls.js";
import { padded, Timeline } from "../timeline/timeline.js";
import { captureSource, laneName, PARTS, stepsOf } from "./lanes.js";
import { labelOf } from "./parts.js";

const LEVELS = { 1: "Outermost", 3: "3 levels", Infinity: "All stages" };

/** Steps that lie far apart would be slivers, so then it is the first of them. */
function firstRange(steps) {
  const [from, to] = ["from", "to"].map(numberParameter);
  if (from !== null && to > from) return [from, to];
  const isSparse = steps.length > 1 && sum(steps, ([, start, end]) => end - start) < (steps.at(-1)[2] - steps[0][1]) / 3;
  return isSparse ? padded(steps[0].slice(1)) : null;
}

function captionOf({ captures }) {
  const omitted = sum(captures, (capture) => capture.stages_omitted);
  return h(".caption", captures.some(({ track }) => track) && legend(PARTS), omitted > 0 && muted(`Left out: ${counted(omitted, "short stage")}`),
    gestureHint("stage"));
}

/** Returns its element, and `reveal(range, worker)`. */
export function lanesView(result) {
  const steps = stepsOf(result), levels = Object.hasOwn(LEVELS, parameter("levels")) ? parameter("levels") : "3";
  const stepAt = (time) => steps.findIndex(([, start, end]) => time >= start && time <= end);
  const choiceFor = (range) => (range ? stepAt((range[0] + range[1]) / 2) + 1 : 0);
  const showStep = (place) => timeline.show(steps[place] ? padded(steps[place].slice(1)) : null);
  const timeline = new Timeline(captureSource(result, Number(levels)), {
    range: firstRange(steps),
    onRange(range) {
      remember({ from: range?.[0], to: range?.[1] });
      stepChoice.control.selectedIndex = choiceFor(range);
    },
    onSpan: ({ start, end }) => timeline.show(padded([start, end])),
    onStep: (time) => showStep(stepAt(time)),
  });
  const lanes = laneFilter(timeline);
  timeline.unfolded = new Set(result.captures.map(laneName));
  timeline.load();

  function setLevels(chosen) {
    remember({ levels: chosen });
    timeline.source = captureSource(result, Number(chosen));
    timeline.load();
  }

  async function reveal(range, worker) {
    lanes.set("");
    timeline.show(padded(range));
    await timeline.load();
    if (worker) timeline.scrollTo(labelOf(worker));
    element.scrollIntoView({ block: "nearest" });
  }

  const stepChoice = select("Step", ["All", ...steps.map(([step]) => step)], choiceFor(timeline.range), (place) => showStep(place - 1));
  const isNested = result.captures.some(({ stages }) => stages.some(({ depth }) => depth));
  const controls = h(".controls", steps.length > 1 && stepChoice, isNested && choice(LEVELS, levels, setLevels), zoomButtons(timeline, "Whole profile"));
  const element = h(".timeline-page", h(".section-head", lanes.box, controls), timeline.element, captionOf(result));
  return { element, reveal };
}
