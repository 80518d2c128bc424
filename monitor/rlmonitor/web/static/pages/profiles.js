// The profiles that are attached to a run, and one of them in full.
import { api, link, parameter, poll, remember, send } from "../lib/api.js";
import { linkButton } from "../lib/controls.js";
import { badge, empty, fill, h, main, table, update } from "../lib/dom.js";
import { counted, fileName, moment, phrase } from "../lib/format.js";
import { clipped } from "../profiles/parts.js";
import { profileView } from "../profiles/view.js";

const run = parameter("run"), [list, shown] = [h(".attached.tall"), h("div")];
let wanted = parameter("id"), loaded = null;

function removal({ id }) {
  const remove = async () => {
    await send("DELETE", "profiles", { run, id });
    if (id === wanted) location.replace(link("profiles", { run }));
    else await refresh();
  };
  const offer = () => fill(cell, linkButton("Remove", ask));
  const ask = () => fill(cell, h("button.link.critical-text", { onclick: remove }, "Remove for good"), linkButton("Keep", offer));
  const cell = h("span");
  return offer();
}

function listView(profiles) {
  if (!profiles.length) {
    return h(".card", empty("No profiles yet", "Attach a profiler's output with ", h("code", `rlmonitor profile timeline PATH --run ${run}`),
      ", or with ", h("code", "memory"), " or ", h("code", "experts"), "."));
  }
  const row = (each) => [
    clipped(each.name, h("a", { href: link("profiles", { run, id: each.id }), "aria-current": each.id === wanted && "true" }, `${phrase(each.kind)} of ${each.name}`)),
    clipped(each.covers, [each.skipped > 0 && [badge("warning", `${counted(each.skipped, "file")} skipped`), " "], each.covers]),
    moment(each.attached_ns),
    [h("a", { href: link("api/v1/profiles/report", { run, id: each.id }), download: `${fileName(each.name)}-${each.kind}.html` }, "Download"), removal(each)]];
  return table(["Profile", "Covers", ">Attached", ">"], profiles.map(row));
}

async function refresh() {
  const profiles = await api("profiles", { run });
  if (!wanted && profiles.length) remember({ id: (wanted = profiles[0].id) });
  update(list, profiles, listView);
  const found = profiles.some(({ id }) => id === wanted);
  if (found === loaded) return;
  fill(shown, found ? profileView(await api("profiles/view", { run, id: wanted })) : wanted && h(".card", empty("This run has no such profile", "It may have been removed.")));
  loaded = found;
}

fill(main, list, shown);
poll(refresh, 5);
