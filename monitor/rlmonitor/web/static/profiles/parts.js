// What the three kinds of profile share.
import { firstFew } from "../lib/controls.js";
import { h, table } from "../lib/dom.js";
import { duration, number } from "../lib/format.js";

export const micros = (us) => (us ? duration(us / 1e6) : "0");
export const nanos = (ns) => micros(ns / 1000);

const UNITS = [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"]];
export const unitOf = (bytes) => UNITS.find(([least]) => bytes >= least) ?? [1, "B"];
export const size = (bytes) => (bytes == null ? "–" : `${number(bytes / unitOf(bytes)[0])} ${unitOf(bytes)[1]}`);

export const labelOf = ({ role, rank, device }) => [role, rank !== null && `rank ${rank}`, device].filter(Boolean).join(" · ");
export const titleOf = (worker) => labelOf(worker) + (worker.step === null ? "" : ` · step ${worker.step}`);

/** A name of any length on one line, and whole under the pointer. */
export const clipped = (name, content = name) => h(".one-line", { title: name }, content);

/** From [share, colour] pairs. */
export const bar = (parts) => h(".bar", parts.map(([share, background]) => h("i", { style: { width: `${100 * share}%`, background } })));

export const longTable = (headings, items, rowOf, shown = 10) => firstFew(items, shown, (some) => table(headings, some.map(rowOf)));
