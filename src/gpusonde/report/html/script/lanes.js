// The lanes of the timeline. Each draws itself on the shared axis, and says what it has at a time.

import { axis, plain } from "page/chart.js";
import { countUpTo, numbers, texts } from "page/data.js";
import { matching } from "page/events.js";
import { includes, lengthOf } from "page/spans.js";
import { counted, durationText, grouped, launchTexts, sizeText } from "page/text.js";
import { colour, faded } from "page/theme.js";

/**
 * The span is in nanoseconds, and the chart's x in units of `unit` of them.
 * @typedef {{span: Span, unit: number, columns: number}} View
 *
 * @typedef {object} Lane
 * @property {number} pixels
 * @property {(view: View) => {traces: object[], yaxis: object, labels: [number, string][]}} draw
 * @property {(time: number, up?: number) => string} describe Empty if it has nothing then. `up` is
 *   the pointer's share of the lane's height, if it is in the lane.
 * @property {(near: Span, up: number) => number | undefined} snap The most telling moment in a span.
 */

const KERNEL_ROWS = 10;
const LONGEST_LABEL = 60;
const NAMED_LAUNCHES = 3;

/** @type {(view: View, time: number) => number} */
const columnOf = ({ span, columns }, time) =>
  Math.floor(((time - span[0]) / lengthOf(span)) * columns);

/** For a trace with a value for each column. @param {View} view */
function columnPlaces({ span, unit, columns }) {
  const dx = lengthOf(span) / columns / unit;
  return { x0: span[0] / unit + dx / 2, dx };
}

/** @param {PackedTable} table */
export async function unpackLaunches(table) {
  return {
    ...(await numbers(table, "time", "duration", "launch", "frame", "process")),
    ...(await texts(table, "kernel", "label")),
  };
}

/**
 * A row for each of the costliest kernels, and one for the rest.
 * @param {Awaited<ReturnType<typeof unpackLaunches>>} launches
 * @param {PackedTimeline} data
 * @param {import("page/state.js").Scope} state
 * @returns {Lane}
 */
export function launchLane(launches, { kernels, launches: table }, state) {
  const isThinned = table.length < (table.total ?? 0);
  const { time, duration, launch, kernel } = launches;
  const textOf = launchTexts(launches);
  const names = kernels.slice(0, kernels.length > KERNEL_ROWS ? KERNEL_ROWS - 1 : KERNEL_ROWS);
  const lines = kernel.map((name) => (names.includes(name) ? names.indexOf(name) : names.length));
  const rest = kernels.length - names.length;
  const titles = rest ? [...names, `${rest} other kernels`] : names;
  const end = (/** @type {number} */ row) => time[row] + Math.max(duration[row], 0);
  const all = [...time.keys()];
  const lineAt = (/** @type {number} */ up) => Math.floor((1 - up) * titles.length);
  return {
    pixels: 28 * titles.length,
    draw(view) {
      // Each has an empty row above it, for its name.
      const z = titles.flatMap(() => [0, 1].map(() => Array(view.columns).fill(null)));
      for (const row of all) {
        const [from, to] = [columnOf(view, time[row]), columnOf(view, end(row))];
        if (to >= 0) z[2 * lines[row] + 1]?.fill(launch[row] % 2, Math.max(from, 0), to + 1);
      }
      const colorscale = [colour("accent"), faded("accent", 0.6)].map((tint, at) => [at, tint]);
      const map = {
        type: "heatmap",
        name: "launches",
        z,
        zmin: 0,
        zmax: 1,
        colorscale,
        showscale: false,
      };
      return {
        traces: [{ ...map, ...columnPlaces(view) }],
        yaxis: axis([z.length - 0.5, -0.5], { visible: false }),
        labels: titles.map((title, line) => [2 * line - 0.5, plain(title.slice(0, LONGEST_LABEL))]),
      };
    },
    describe(moment, up) {
      const begun = all.filter((row) => time[row] <= moment);
      if (!begun.length) return "";
      const asked = state.number("launch");
      const line = up === undefined ? undefined : lineAt(up);
      /** What the user asked for, then what is pointed at, then the latest. @type {(one: number, other: number) => number} */
      const byInterest = (one, other) =>
        Number(launch[other] === asked && time[other] === moment) -
          Number(launch[one] === asked && time[one] === moment) ||
        Number(lines[other] === line) - Number(lines[one] === line) ||
        time[other] - time[one] ||
        other - one;
      const timedText = (/** @type {number} */ row) =>
        `${textOf(row)}, for ${durationText(duration[row])}`;
      const last = begun.reduce((latest, each) => (end(each) >= end(latest) ? each : latest));
      // The untimed launches of a submit share one moment.
      const current = begun.filter((row) => moment <= end(row)).sort(byInterest);
      if (current.length && duration[current[0]] >= 0) {
        const running = current.filter((row) => duration[row] >= 0);
        const more = running.length - NAMED_LAUNCHES;
        const texts = running.slice(0, NAMED_LAUNCHES).map(timedText);
        return `Running: ${[...texts, ...(more > 0 ? [`and ${grouped(more)} more`] : [])].join("; ")}`;
      }
      if (current.length && current[0] !== last) return `Submitted: ${textOf(current[0])}`;
      const whose = isThinned ? ", of those that the chart has" : "";
      if (duration[last] < 0) return `Last submitted${whose}: ${textOf(last)}`;
      return `Last ran${whose}: ${timedText(last)}`;
    },
    snap(near, up) {
      const line = lineAt(up);
      const own = all.filter((row) => lines[row] === line && includes(near, time[row]));
      return own.length
        ? time[own.reduce((e, row) => (duration[row] > duration[e] ? row : e))]
        : undefined;
    },
  };
}

/**
 * A heap's live bytes. What is live at its last change stays so to the end.
 * @param {PackedTimeline["levels"][number]} level Its peak times are when the device's blocks were
 *   most, and of those moments their fullest.
 * @param {Record<"time" | "live" | "below" | "above", Float64Array>} changes Until its next row, the
 *   level goes so far below and above `live`, in changes that the page lacks.
 * @returns {Lane & {peak: {time: number, bytes: number}}}
 */
export function memoryLane({ name, peakTimes }, { time, live, below, above }) {
  const least = live.map((bytes, row) => bytes - below[row]);
  const greatest = live.map((bytes, row) => bytes + above[row]);
  const isThinned = least.some((bytes, row) => bytes < greatest[row]);
  /** @type {(rows: number[], values: Float64Array) => number} */
  const highest = (rows, values) => rows.reduce((e, row) => (values[row] > values[e] ? row : e));
  const lowest = (/** @type {number[]} */ rows) =>
    rows.reduce((e, row) => (least[row] < least[e] ? row : e));
  /** The least and the greatest that may have been live. @type {(moment: number) => Span} */
  function liveAt(moment) {
    const row = countUpTo(time, moment) - 1;
    if (row < 0) return [0, 0];
    return time[row] === moment ? [live[row], live[row]] : [least[row], greatest[row]];
  }
  const rowsIn = (/** @type {Span} */ [from, to]) => {
    const first = countUpTo(time, from - 1);
    return Array.from({ length: countUpTo(time, to) - first }, (_, index) => first + index);
  };
  const top = highest([...live.keys()], live);
  const peak = {
    time: peakTimes.find((e) => liveAt(e)[0] === live[top]) ?? time[top],
    bytes: live[top],
  };
  const power = Math.floor(Math.log2(peak.bytes) / 10);
  const unit = 1024 ** power;
  return {
    peak,
    pixels: 110,
    draw(view) {
      const rows = [...Map.groupBy(rowsIn(view.span), (row) => columnOf(view, time[row])).values()]
        .flatMap((own) => [...new Set([lowest(own), highest(own, greatest), own[own.length - 1]])])
        .sort((one, other) => one - other);
      const [from, to] = view.span;
      const [before, last] = [countUpTo(time, from - 1) - 1, countUpTo(time, to) - 1];
      const steps = (/** @type {Float64Array} */ values) => ({
        mode: "lines",
        x: [from, ...rows.map((row) => time[row]), to].map((each) => each / view.unit),
        y: [before, ...rows, last].map((row) => (values[row] ?? 0) / unit),
        fill: "tozeroy",
      });
      const line = {
        ...steps(least),
        name,
        line: { shape: "hv", color: colour("accent"), width: 1.5 },
        fillcolor: faded("accent", 0.2),
      };
      const band = {
        ...steps(greatest),
        name: "at most",
        line: { shape: "hv", color: colour("faint"), width: 1 },
        fillcolor: faded("faint", 0.12),
      };
      const marker = { color: colour("bad"), size: 8 };
      const dot = {
        name: "peak",
        mode: "markers",
        x: [peak.time / view.unit],
        y: [peak.bytes / unit],
        marker,
      };
      const ceiling = (1.25 * peak.bytes) / unit;
      const ticksuffix = power ? ` ${" KMGTPE"[power]}iB` : " B";
      return {
        traces: isThinned ? [band, line, dot] : [line, dot],
        yaxis: axis([0, ceiling], { ticksuffix, nticks: 4 }),
        labels: [[ceiling, plain(name)]],
      };
    },
    describe(moment) {
      const [low, high] = liveAt(moment);
      return `${name}: ${low < high ? `between ${sizeText(low)} and ` : ""}${sizeText(high)}`;
    },
    snap(near) {
      if (includes(near, peak.time)) return peak.time;
      return rowsIn(near).length ? time[highest(rowsIn(near), live)] : undefined;
    },
  };
}

/**
 * How many events there are, of those that pass the log's filters.
 * @param {import("page/events.js").Events} events
 * @param {import("page/state.js").Scope} state
 * @returns {Lane}
 */
export function logLane(events, state) {
  /** @type {number[]} */
  let rows = [];
  /** @type {number[]} */
  let times = [];
  const whose = events.total > events.time.length ? " that the page has" : "";
  return {
    pixels: 56,
    draw(view) {
      rows = matching(events, state);
      times = rows.map((row) => events.time[row]);
      const counts = Array(view.columns).fill(0);
      for (const time of times) if (includes(view.span, time)) counts[columnOf(view, time)] += 1;
      // A lone event must show beside a thousand.
      const y = counts.map((count) => Math.log1p(count));
      const ceiling = 1.5 * Math.max(...y, 1);
      const marker = { color: colour("faint"), line: { width: 0 } };
      return {
        traces: [{ type: "bar", name: "log", y, marker, ...columnPlaces(view) }],
        yaxis: axis([0, ceiling], { visible: false }),
        labels: [[ceiling, `log: ${counted(rows.length, "event")}${whose}`]],
      };
    },
    describe(moment) {
      const row = rows[countUpTo(times, moment) - 1];
      return row === undefined ? "" : `Last in the log${whose}: ${events.text[row].slice(0, 120)}`;
    },
    snap: (near) => times.findLast((time) => includes(near, time)),
  };
}
