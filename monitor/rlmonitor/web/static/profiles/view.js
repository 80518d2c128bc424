// A profile of any kind, with what could not be read.
import { firstFew } from "../lib/controls.js";
import { h, muted } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { expertsView } from "./experts.js";
import { memoryView } from "./memory.js";
import { timelineView } from "./timeline.js";

const VIEWS = { timeline: timelineView, memory: memoryView, experts: expertsView };

function skippedView(skipped) {
  const title = `${counted(skipped.length, "file")} ${skipped.length === 1 ? "was" : "were"} skipped`;
  const list = (some) => h("ul", some.map(({ path, reason }) => h("li", h("code", path), " ", muted(reason))));
  return h(".health.warning.skipped", { role: "status" }, h("b", title), firstFew(skipped, 5, list));
}

export function profileView(profile) {
  const { skipped, notes, ambiguous } = profile.result;
  return h(".profile",
    skipped.length > 0 && skippedView(skipped),
    notes.length > 0 && h(ambiguous ? ".health.warning.notes" : ".health.notes", notes.map((note) => h("p", note))),
    VIEWS[profile.kind](profile));
}
