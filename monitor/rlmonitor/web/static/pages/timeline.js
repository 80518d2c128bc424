// A run's timeline, and where each step's time went.
import { api, inNanoseconds, numberParameter, parameter, poll, remember } from "../lib/api.js";
import { button } from "../lib/controls.js";
import { empty, fill, h, main, section, update } from "../lib/dom.js";
import { duration, fileName } from "../lib/format.js";
import { breakdownView } from "../timeline/breakdown.js";
import { gestureHint, laneFilter, zoomButtons } from "../timeline/controls.js";
import { serverSource } from "../timeline/sources.js";
import { padded, Timeline } from "../timeline/timeline.js";
import { traceView } from "../timeline/trace.js";

const run = parameter("run"), [startNs, endNs] = ["start_ns", "end_ns"].map(numberParameter);
const [trace, breakdown, stepLength, nothing] = [h("div"), h("div"), h("span.muted"), h("div")];
const timeline = new Timeline(serverSource(run), {
  range: startNs > 0 && endNs > startNs ? [startNs / 1e6, endNs / 1e6] : null,
  onRange: (range) => remember(inNanoseconds(range)),
  onSpan: showTrace,
  onStep: (time) => goTo({ at_ns: inNanoseconds([time, time]).start_ns }),
});
let shown = null, traced = null, asked = 0;
// With neither a step nor a window, the breakdown follows the newest step.
let wanted = numberParameter("step") !== null ? { step: Math.round(numberParameter("step")) } : timeline.range ? { at_ns: BigInt(Math.round((startNs + endNs) / 2)) } : {};

const zoomTo = (range) => timeline.show(padded(range));

async function loadStep() {
  const request = ++asked, step = await api("timeline/step", { run, ...wanted });
  if (request !== asked) return;
  shown = step;
  steps.hidden = !step;
  if (!step) return;
  if (document.activeElement !== stepBox) stepBox.value = step.step;
  [earlier.disabled, later.disabled] = [step.previous === null, step.next === null];
  fill(stepLength, duration((step.range[1] - step.range[0]) / 1000), step.in_progress && " so far");
  update(breakdown, step, () => breakdownView(step, { onLane: lanes.set, onSpan: showTrace }));
  timeline.step = step.step;
  timeline.draw();
}

async function goTo(where) {
  wanted = where;
  await loadStep();
  if (!shown) return;
  remember({ step: shown.step });
  zoomTo(shown.range);
}

async function loadTrace() {
  const span = traced, found = await api("timeline/trace", { run, process: span.process, id: span.id, ...inNanoseconds([span.start - 1, span.start + 1]) });
  if (span !== traced) return;
  span.growing = found.phases[0].end_ns === null;
  fill(trace, traceView(found, { run, chosen: span.id, onZoom: zoomTo, onClose: () => showTrace(null) }));
}

async function showTrace(span) {
  timeline.selected = traced = span;
  timeline.draw();
  remember({ phase: span && `${span.process}_${span.id}_${Math.round(span.start)}` });
  if (!span) return fill(trace);
  await loadTrace();
  trace.scrollIntoView({ block: "nearest" });
}

async function exportTrace() {
  const content = await api("timeline/chrome", { run, ...inNanoseconds(timeline.range), lanes: timeline.search });
  const href = URL.createObjectURL(new Blob([JSON.stringify(content)], { type: "application/json" }));
  h("a", { href, download: `${fileName(run)}.trace.json` }).click();
  URL.revokeObjectURL(href);
}

const lanes = laneFilter(timeline);
const stepBox = h("input", { type: "number", "aria-label": "Step", onchange: () => stepBox.value && goTo({ step: Math.round(stepBox.valueAsNumber) }) });
const earlier = button("‹", () => goTo({ step: shown.previous }), "Previous step"), later = button("›", () => goTo({ step: shown.next }), "Next step");
const steps = section(["Where the time went", stepLength, h(".controls", "Step", earlier, stepBox, later, button("Zoom to it", () => goTo({ step: shown.step })))], breakdown);
const controls = h(".controls", zoomButtons(timeline, "Whole run"), button("Export trace", exportTrace));
const page = h("div", { hidden: true }, h(".section-head", lanes.box, gestureHint("phase"), controls), timeline.element, trace, steps);
fill(main, h(".timeline-page", nothing, page));

const [process, id, start] = (parameter("phase") ?? "").split("_").map(Number);
if (start) showTrace({ process, id, start });

poll(async () => {
  if (timeline.view && !timeline.view.live) {
    // An ended run changes only if it starts again.
    if ((await api("overview", { run })).summary.state !== "running") return;
  }
  if (!timeline.view && "step" in wanted && !timeline.range) await goTo(wanted);
  await Promise.all([timeline.load(), loadStep(), traced?.growing && loadTrace()]);
  page.hidden = Boolean(timeline.view?.blank);
  update(nothing, page.hidden, (blank) => blank && h(".card", empty("No phases yet",
    "The hooks for verl and TRL record them. In your own code, write ", h("code", 'with rlmonitor.phase("generate"):'), ".")));
});
