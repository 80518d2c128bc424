// One rollout: its tokens, and how their objective was computed.
import { api, link, parameter } from "../lib/api.js";
import { rolloutDetail } from "../rollouts/detail.js";
import { showRollout } from "../rollouts/opening.js";
import { viewsOf } from "../rollouts/parts.js";

showRollout((run, reply) => {
  const { id } = reply.rollout;
  const source = {
    colours: (view) => api("objective/tokens", { run, id, ...view }),
    cards: (view) => api("objective", { run, id, ...view }),
  };
  const address = (other) => link("rollout", { run, id: other.id, colour: parameter("colour"), algorithm: parameter("algorithm"), ratio: parameter("ratio") });
  // The switches may have changed since the link was drawn.
  const open = (other) => ({ href: address(other), onclick: ({ currentTarget }) => (currentTarget.href = address(other)) });
  return [viewsOf(run, reply.rollout, "Rollout", `Rollout ${id}`), rolloutDetail(reply, source, open)];
});
