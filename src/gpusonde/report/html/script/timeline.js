// Launches, memory and the log on one axis of time, on which the user chooses a moment.

import { axis, Chart, cursorLine } from "page/chart.js";
import { countUpTo, numbers, source } from "page/data.js";
import { find, make, onGoTo, sayLeftOut } from "page/dom.js";
import { eventsOf } from "page/events.js";
import { launchLane, logLane, memoryLane, unpackLaunches } from "page/lanes.js";
import * as spans from "page/spans.js";
import { grouped, momentText, sizeText } from "page/text.js";
import { colour } from "page/theme.js";

/** @typedef {import("page/lanes.js").Lane} Lane */

const GAP_PIXELS = 10;
// A click finds the telling moment within so many pixels.
const REACH_PIXELS = 5;
const STEPS_ACROSS = 200;
const MOST_FRAME_LINES = 120;
/** @type {Record<string, number>} */
const UNITS = { s: 1e9, ms: 1e6, us: 1e3 };
const HINT = "Point or click to read a moment. Keys: arrows, and + - 0.";

/** @type {(root: HTMLElement, data: PackedTimeline) => void} */
function noteWhatIsLeftOut(root, { launches, levels }) {
  const total = launches.total ?? 0;
  const kept = `The chart has ${grouped(launches.length)} of ${grouped(total)} launches: the longest of each stretch.`;
  sayLeftOut(find(root, ".launches"), total > launches.length ? kept : "");
  const sentences = [];
  if (levels.some(({ changes }) => changes.length < (changes.total ?? 0))) {
    sentences.push(
      "The page has no room for each change of memory, so where some are left out, the line is the least that was live and the grey band reaches the most.",
    );
  }
  if (levels.some((each) => each.isReadings)) {
    sentences.push(
      "A device that gives only totals is drawn from readings, and its true peak may lie between two.",
    );
  }
  sayLeftOut(find(root, ".changes"), sentences.join(" "));
}

/** Each lane's stretch of the chart's height, as shares from the bottom. @type {(lanes: Lane[], height: number) => Span[]} */
function domainsOf(lanes, height) {
  let top = height;
  return lanes.map(({ pixels }) => {
    const bottom = top - pixels;
    const domain = /** @type {Span} */ ([Math.max(bottom / height, 0), top / height]);
    top = bottom - GAP_PIXELS;
    return domain;
  });
}

/** @type {(lanes: Lane[], domains: Span[], view: import("page/lanes.js").View) => import("page/figures.js").Figure} */
function stacked(lanes, domains, view) {
  /** @type {Record<string, object>} */
  const axes = {};
  const [traces, annotations] = [/** @type {object[]} */ ([]), /** @type {object[]} */ ([])];
  lanes.forEach((lane, index) => {
    const drawn = lane.draw(view);
    // The axis of time belongs to the first axis of values, so that is the lowest lane's.
    const number = lanes.length - index > 1 ? lanes.length - index : "";
    axes[`yaxis${number}`] = { ...drawn.yaxis, domain: domains[index], fixedrange: true };
    traces.push(...drawn.traces.map((trace) => ({ ...trace, yaxis: `y${number}` })));
    const corner = {
      xref: "paper",
      x: 0,
      xanchor: "left",
      yref: `y${number}`,
      yanchor: "top",
      borderpad: 0,
    };
    annotations.push(
      ...drawn.labels.map(([y, text]) => ({ ...corner, y, text, showarrow: false })),
    );
  });
  return { traces, layout: { ...axes, annotations, bargap: 0 } };
}

/** @type {Widget} */
export async function timeline(root, state) {
  /** @type {PackedTimeline} */
  const data = source(root.dataset.source);
  const launches = await unpackLaunches(data.launches);
  const frames = (await numbers(data.frames, "time")).time;
  const events = await eventsOf(state.prefix);
  const heaps = await Promise.all(
    data.levels.map(async (each) =>
      memoryLane(each, await numbers(each.changes, "time", "live", "below", "above")),
    ),
  );
  /** @type {Lane[]} */
  const lanes = [...heaps];
  if (data.launches.length) lanes.unshift(launchLane(launches, data, state));
  if (events) lanes.push(logLane(events, state));
  const height = lanes.reduce((sum, lane) => sum + lane.pixels + GAP_PIXELS, -GAP_PIXELS);
  const domains = domainsOf(lanes, height);
  const first = launches.time.reduce(
    (least, time) => Math.min(least, time),
    Math.min(events?.time[0] ?? 0, 0),
  );
  const last = Math.max(data.end, events?.time.at(-1) ?? 0, 1000);
  /** A little past the end, so that what stays live has a width. @type {Span} */
  const bounds = [first, Math.ceil(last + (last - first) / 50)];
  const span = () => spans.within(state.numbers("span", 2), bounds);
  const unitName = Object.keys(UNITS).find((name) => last >= UNITS[name]) ?? "us";
  const unit = UNITS[unitName];

  /** A share of the chart's height as one of a lane's, if it is in that. @type {(index: number, up?: number) => number | undefined} */
  function withinLane(index, up) {
    const [bottom, top] = domains[index];
    if (up === undefined || !spans.includes(domains[index], up)) return undefined;
    return (up - bottom) / (top - bottom);
  }

  /** @param {import("page/chart.js").Point} point */
  function momentAt({ x, up }) {
    const time = Math.round(x * unit);
    const reach = (spans.lengthOf(span()) * REACH_PIXELS) / chart.width;
    const index = domains.findIndex((domain) => spans.includes(domain, up));
    if (index < 0) return time;
    return lanes[index].snap([time - reach, time + reach], withinLane(index, up) ?? 0) ?? time;
  }

  /** That moment, or else the chosen one. @param {import("page/chart.js").Point} [point] */
  function describe(point) {
    const time = point ? momentAt(point) : state.number("time");
    let lines = [HINT];
    if (time !== undefined) {
      const hasAllFrames = frames.length > 0 && frames.length === data.frames.total;
      const frame = hasAllFrames
        ? `, after ${grouped(countUpTo(frames, time))} of ${grouped(frames.length)} presents`
        : "";
      const own = lanes.map((lane, index) => lane.describe(time, withinLane(index, point?.up)));
      lines = [momentText(time) + frame, ...own];
    }
    find(root, ".readout").textContent = lines.filter(Boolean).join("\n");
  }

  /** @param {number} time */
  const showing = (time) => ({
    time,
    span: spans.stored(spans.reaching(span(), time, bounds), bounds),
  });

  /** @type {import("page/chart.js").Handlers} */
  const handlers = {
    point: (point) => describe(point ?? undefined),
    pick: (point) => state.choose({ time: momentAt(point) }),
    drag: (range) =>
      state.adjust({ span: spans.draggedTo(range && [range[0] * unit, range[1] * unit], bounds) }),
    zoom: (key) =>
      state.adjust({
        span: spans.stored(spans.zoomed(span(), key, state.number("time"), bounds), bounds),
      }),
    move: (across) => {
      const step = Math.ceil(spans.lengthOf(span()) / STEPS_ACROSS);
      state.adjust(
        showing(spans.clamped((state.number("time") ?? span()[0]) + across * step, bounds)),
      );
    },
  };
  const chart = new Chart(find(root, ".chart"), handlers, root);
  chart.height = height;
  // So that the log below stays where it is as the pointer moves.
  find(root, ".readout").style.minHeight = `${1.5 * (lanes.length + 1)}em`;

  onGoTo(root, (text) => {
    const [, amount, name = "ms"] = text.match(/^(\d+\.?\d*) ?(s|ms|us)?$/) ?? [];
    const [, launch, process] = text.match(/^launch[ =]?(\d+)(?:,? process (\d+))?$/) ?? [];
    const row = launches.launch.findIndex(
      (number, at) => number === Number(launch) && (!process || launches.process[at] === +process),
    );
    const time = amount ? Math.round(Number(amount) * UNITS[name]) : launches.time[row];
    if (launch && time === undefined) return `The chart has no ${text}`;
    if (!spans.includes(bounds, time))
      return `Write a time up to ${momentText(last)}, or such as: launch 7`;
    state.choose({ ...showing(time), launch: launch ?? "" });
    return "";
  });
  find(root, ".landmarks").append(
    ...heaps.map(({ peak }, index) => {
      const href = state.link(`${state.prefix}-timeline`, { time: peak.time, span: "" });
      const text = `The peak of ${data.levels[index].name}: ${sizeText(peak.bytes)} at ${momentText(peak.time)}`;
      return make("a", { href }, text);
    }),
  );
  noteWhatIsLeftOut(root, data);

  return async () => {
    const view = { span: span(), unit, columns: Math.round(chart.width / 2) };
    const { traces, layout } = stacked(lanes, domains, view);
    const presents = [...frames].filter((time) => spans.includes(view.span, time));
    /** @type {object[]} */
    const shapes =
      presents.length > MOST_FRAME_LINES
        ? []
        : presents.map((time) => ({
            ...cursorLine(time / unit),
            ...{ name: "frame", layer: "below", line: { color: colour("rule"), width: 1 } },
          }));
    const time = state.number("time");
    if (time !== undefined && spans.includes(view.span, time)) shapes.push(cursorLine(time / unit));
    describe();
    const range = /** @type {Span} */ (spans.axisRange(view.span).map((each) => each / unit));
    const xaxis = axis(range, {
      ticksuffix: ` ${unitName}`,
      exponentformat: "none",
      showgrid: false,
    });
    await chart.draw(traces, { ...layout, xaxis, shapes });
  };
}
