// What was live at the chosen moment, by name and by call stack.

import { numbers, source, texts } from "page/data.js";
import { find, make, refill, sayLeftOut } from "page/dom.js";
import { counted, grouped, momentText, sizeText } from "page/text.js";

const LISTED = 40;
const ALLOCATION = "allocation";
const RESOURCE = "resource";
// These lie in no allocation or inside a buffer, so they must not add to the resources' bytes.
const APART = ["swapchain", "acceleration structure"];

/** @typedef {{row: number, count: number, size: number, leaks: number, names: Set<string>}} Group */

/** @type {Widget} */
export async function live(root, state) {
  const table = /** @type {{lives: PackedTable}} */ (source(root.dataset.source)).lives;
  const { start, length, size, device } = await numbers(table, "start", "length", "size", "device");
  const { kind, name, place } = await texts(table, "kind", "name", "place");
  const hasOneDevice = device.every((each) => each === device[0]);
  // A program that numbers its names would otherwise have an entry for each.
  const pattern = (/** @type {number} */ row) => name[row].replace(/\d+/g, "#");

  /** The largest first. @param {number} time */
  function groupsAt(time) {
    /** @type {Map<string, Group>} */
    const groups = new Map();
    for (let row = 0; row < table.length && start[row] <= time; row++) {
      const isLeaked = length[row] < 0;
      if (!isLeaked && start[row] + length[row] <= time) continue;
      const key = [device[row], kind[row], pattern(row), place[row]].join("\n");
      const group = groups.get(key) ?? { row, count: 0, size: 0, leaks: 0, names: new Set() };
      groups.set(key, group);
      group.count += 1;
      group.size += size[row];
      group.leaks += Number(isLeaked);
      group.names.add(name[row]);
    }
    return [...groups.values()].sort((one, other) => other.size - one.size);
  }

  /** @param {Group} group */
  function tableRow({ row, count, size, leaks, names }) {
    const label = names.size > 1 ? pattern(row) : name[row];
    let text = counted(count, kind[row]) + (label && ` "${label}"`);
    if (!hasOneDevice) text += `, device ${device[row]}`;
    const href = state.link(`${state.prefix}-timeline`, { time: start[row], span: "" });
    const what = make("td", {}, make("a", { href, title: "Go to when it got its memory" }, text));
    if (leaks)
      what.append(" ", make("span", { class: "badge" }, `${grouped(leaks)} live to the end`));
    what.append(make("div", { class: "note" }, place[row]));
    return make("tr", {}, make("td", { class: "number" }, sizeText(size)), what);
  }

  /** @type {(noun: string, groups: Group[]) => HTMLElement[]} */
  function section(noun, groups) {
    if (!groups.length) return [];
    const sum = (/** @type {Group[]} */ some, /** @type {"size" | "count"} */ field) =>
      some.reduce((total, each) => total + each[field], 0);
    const sumText = (/** @type {Group[]} */ some) =>
      `${sizeText(sum(some, "size"))} in ${counted(sum(some, "count"), noun)}`;
    const line = (/** @type {string} */ tag, /** @type {string} */ text) =>
      make("tr", {}, make(tag, { colspan: "2" }, text));
    const rest = groups.slice(LISTED);
    const rows = [line("th", sumText(groups)), ...groups.slice(0, LISTED).map(tableRow)];
    return rest.length ? [...rows, line("td", `and ${sumText(rest)}, none larger`)] : rows;
  }

  return () => {
    const time = state.number("time");
    const groups = groupsAt(time ?? Infinity);
    const when =
      time === undefined ? "No moment is chosen. When the trace ends" : `At ${momentText(time)}`;
    find(root, "output").textContent = `${when}${groups.length ? "" : ", nothing was live"}.`;
    const nounOf = (/** @type {Group} */ { row }) =>
      APART.includes(kind[row]) || kind[row] === ALLOCATION ? kind[row] : RESOURCE;
    const byNoun = Map.groupBy(groups, nounOf);
    refill(
      find(root, "tbody"),
      [ALLOCATION, RESOURCE, ...APART].flatMap((noun) => section(noun, byNoun.get(noun) ?? [])),
    );
    const total = table.total ?? 0;
    const kept = `The page knows ${grouped(table.length)} of the run's ${grouped(total)} allocations and resources: those of a peak, those that leaked, and the largest.`;
    sayLeftOut(find(root, ".left-out"), total > table.length ? kept : "");
    find(root, ".moment").textContent =
      time === undefined ? "TIME" : momentText(time).replace(" ", "");
  };
}
