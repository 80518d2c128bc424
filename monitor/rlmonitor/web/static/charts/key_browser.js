// Every key, grouped by its first part, and searchable.
import { parameter, remember } from "../lib/api.js";
import { matcher, searchBox } from "../lib/controls.js";
import { empty, fill, h, muted, section, update } from "../lib/dom.js";
import { count } from "../lib/format.js";

const AT_A_TIME = 24;

const hasGroup = (key) => key.indexOf("/") > 0;

/** `linesOf(key)` gives the lines of a key's chart. Call `show(keys)` whenever they may have changed. */
export function keyBrowser(board, linesOf) {
  const body = h(".key-groups"), opened = new Set();
  let keys = [], search = parameter("q") ?? "";

  function group(name, members, open) {
    const grid = h(".charts"), more = h("button.more", { hidden: true, onclick: () => extend() });
    const extend = () => {
      const next = members.slice(grid.children.length, grid.children.length + AT_A_TIME);
      grid.append(...next.map((key) => board.chart({ title: key, lines: linesOf(key) })));
      fill(more, `Show more of ${count(members.length)}`).hidden = grid.children.length === members.length;
    };
    const ontoggle = ({ target }) => {
      if (!search) opened[target.open ? "add" : "delete"](name);
      if (target.open && !grid.children.length) extend();
    };
    return h("details.key-group", { open, ontoggle }, h("summary", name, muted(count(members.length))), grid, more);
  }

  function draw() {
    const found = keys.filter(matcher(search)).sort((one, other) => hasGroup(other) - hasGroup(one) || (one < other ? -1 : 1));
    const groups = Map.groupBy(found, (key) => (hasGroup(key) ? key.split("/")[0] : "other"));
    if (!found.length) return keys.length ? empty("No key matches", "Try fewer words.") : empty("No steps yet", "Charts appear with the first call of ", h("code", "rlmonitor.log"), ".");
    const isOpen = (name, place) => (search ? place < 20 : opened.has(name) || found.length <= 12);
    return [...groups].map(([name, members], place) => group(name, members, isOpen(name, place)));
  }

  const show = (latest) => update(body, [(keys = latest).length, search], draw);
  const box = searchBox("Search keys", search, (text) => {
    remember({ q: (search = text) });
    show(keys);
  });
  return { element: section(["All keys", box], body), show };
}
