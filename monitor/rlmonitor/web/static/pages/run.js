// A run. An offline report is this same page.
import { Board } from "../charts/board.js";
import { keyBrowser } from "../charts/key_browser.js";
import { api, embedded, parameter, poll } from "../lib/api.js";
import { fill, h, hint, main, section, update } from "../lib/dom.js";
import { ago } from "../lib/format.js";
import { hardwareSection } from "../run/hardware.js";
import { attemptsSection, configSection, droppedSection, metricsSection, tracebackSection } from "../run/records.js";
import { alertList, figures, healthBanner, marksOf } from "../run/status.js";

const run = embedded?.overview.summary.run ?? parameter("run");
const board = new Board({ shared: true });
const keys = keyBrowser(board, (key) => [{ run, key }]), metrics = metricsSection(), config = configSection();
const [health, numbers, traceback, alerts, signals, attempts, dropped] = Array.from({ length: 7 }, () => h("div"));
const controls = h(".toolbar");
const hardware = hardwareSection(run, () => described?.state === "running");
let described = null, heard = null;

function signalCharts(panels) {
  const ours = panels.map((panel) => ({ ...panel, lines: panel.lines.map((line) => ({ ...line, run })) }));
  return ours.length > 0 && section(["Signals", hint("Drag to zoom. Double-click to zoom out.")], board.grid(ours));
}

async function showRecords({ attempts: attemptCount, state, heard_ns, step }) {
  metrics.show(await api("metrics", { run }));
  if (described?.state !== state || described.attempts.length !== attemptCount || (step !== null && described.step === null)) {
    described = await api("run", { run });
    if (embedded?.attempt) described.attempts = described.attempts.filter(({ attempt }) => attempt === embedded.attempt);
    config.show(described.attempts.at(-1)?.config ?? {});
    fill(traceback, tracebackSection(described.attempts.at(-1)));
  }
  if (state === "running" && described.attempts.length) Object.assign(described.attempts.at(-1), { heard_ns, step });
  update(attempts, described.attempts.map((attempt) => ({ ...attempt, config: null })), attemptsSection);
}

poll(async () => {
  const overview = await api("overview", { run }), { summary } = overview;
  if (!health.isConnected) {
    fill(main, health, numbers, traceback, alerts, h("div", controls, signals, keys.element), hardware, metrics.element, attempts, config.element, dropped);
  }
  if (!overview.timed) board.view.axis = "step";
  update(health, overview.health, (latest) => healthBanner(run, latest));
  update(numbers, [{ ...summary, heard_ns: 0 }, ago(summary.heard_ns)], () => figures(summary));
  update(alerts, overview.alerts, () => alertList(run, overview));
  update(controls, [overview.timed, overview.keys.length > 0], ([timed, any]) => any && board.controls({ timed }));
  update(signals, overview.panels, signalCharts);
  update(dropped, summary.dropped_by_reason, droppedSection);
  keys.show(overview.keys);
  board.setMarks(marksOf(overview));
  const news = JSON.stringify([summary.heard_ns, summary.step, summary.state, summary.attempts]);
  if (news === heard) return board.loadVisible();
  await Promise.all([board.refresh(), showRecords(summary)]);
  heard = news;
});
