// Where other features hook into the pages. Each is a line here.
import { link } from "./lib/api.js";
import { aroundOnset } from "./rollouts/onset.js";

/** (run, step) => {label, href}: offered after a click on a chart, and for an alert's steps. */
export const stepLinks = [
  (run, step) => ({ label: "Rollouts", href: link("rollouts", { run, step }) }),
  (run, step) => ({ label: "Timeline", href: link("timeline", { run, step }) }),
];

/** ({run, alert}) => an element, null, or a promise of either: shown on the alert page, under its charts. */
export const alertSections = [aroundOnset];
