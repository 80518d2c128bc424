// Opens the rollout that the address names.
import { api, link, parameter, refusal } from "../lib/api.js";
import { empty, fill, h, main } from "../lib/dom.js";

export const missing = (run, title, reason) => empty(title, reason, h("br"), h("a.button", { href: link("rollouts", { run }) }, "See the run's rollouts"));

/** Fills the page with `draw(run, reply)`. */
export async function showRollout(draw) {
  const run = parameter("run");
  fill(main, await api("rollout", { run, id: parameter("id") }).then((reply) => draw(run, reply), (error) => missing(run, "No such rollout", refusal(error))));
}
