// Charts of a run's devices and hosts. They load only once they are scrolled to.
import { Board } from "../charts/board.js";
import { EMPTY_CURVE } from "../charts/curves.js";
import { api, inNanoseconds, poll } from "../lib/api.js";
import { h, section, update } from "../lib/dom.js";

export function hardwareSection(run, isRunning) {
  const element = h("div"), read = (range) => api("hardware/charts", { run, ...inNanoseconds(range) });
  let whole = null, inView = false, following = false;

  async function load(lines, { range }) {
    const charts = range ? await read(range) : whole;
    return lines.map(({ key, label }) => charts.find(({ title }) => title === key)?.curves[label] ?? EMPTY_CURVE);
  }

  const board = new Board({ load, view: { axis: "time", smoothing: 0 } });

  async function refresh() {
    if (whole && !(inView && isRunning())) return;
    whole = await read(null);
    const panels = whole.map(({ curves, ...chart }) => ({ ...chart, lines: Object.keys(curves).map((label) => ({ key: chart.title, label })) }));
    update(element, panels, () => panels.length > 0 && section(["Hardware", h(".controls", board.resetButton)], board.grid(panels)));
    await board.refresh();
  }

  new IntersectionObserver((entries) => {
    inView = entries.at(-1).isIntersecting;
    if (inView && !following) poll(refresh, 10);
    following ||= inView;
  }, { rootMargin: "300px" }).observe(element);
  return element;
}
