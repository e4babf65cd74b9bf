"use strict";

const EMPTY = 0xffffffff;
// From dark to light, with no red or orange, which stand for NaN and infinity.
const RAMP = [[20, 24, 70], [34, 88, 150], [36, 156, 160], [130, 210, 150], [244, 250, 214]];
const NAN = [255, 31, 107], INFINITY = [255, 157, 0];
const MOST_RINGS = 40, TALLEST_MAP = 380, LOG_PAGE = 500;

const dataOf = (element) => JSON.parse(element.querySelector("script").textContent);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function shade(share) {
  const at = clamp(share, 0, 1) * (RAMP.length - 1), below = Math.min(Math.floor(at), RAMP.length - 2);
  return RAMP[below].map((low, channel) => low + (RAMP[below + 1][channel] - low) * (at - below));
}

class HeatMap {
  constructor(element) {
    this.grid = dataOf(element);
    const { buffer } = Uint8Array.from(atob(this.grid.cells), (each) => each.charCodeAt(0));
    this.values = new (this.grid.words === 2 ? Float64Array : Float32Array)(buffer);
    const bits = new Uint32Array(buffer);
    this.isEmpty = (cell) => bits[(cell + 1) * this.grid.words - 1] === EMPTY;
    this.nans = [...this.values.keys()].filter((n) => !this.isEmpty(n) && isNaN(this.values[n]));
    this.find = (selector) => element.querySelector(selector);
    this.map = this.find(".map");
    this.cell = -1;
    this.draw();
    this.map.addEventListener("pointermove", (event) => this.point(event));
    this.map.addEventListener("keydown", (event) => this.press(event));
  }

  // In the fewest digits that mean this value.
  text(value) {
    if (this.grid.is_whole && Math.abs(value) > Number.MAX_SAFE_INTEGER) return `≈ ${value.toPrecision(15)}`;
    for (let digits = 1; this.grid.words === 1 && digits < 10; digits++) {
      const rounded = Number(value.toPrecision(digits));
      if (Math.fround(rounded) === value) return String(rounded);
    }
    return String(value);
  }

  // A few wild values would leave all the others one colour.
  range() {
    const finite = this.values.filter(Number.isFinite).sort(), edge = Math.floor(finite.length / 100);
    const [lowest, highest, low, high] = [0, -1, edge, -1 - edge].map((n) => finite.at(n));
    const hasOutliers = low < high && high - low < (highest - lowest) / 10;
    return hasOutliers ? [low, high, "≤ ", "≥ "] : [lowest, highest, "", ""];
  }

  draw() {
    const { columns, rows } = this.grid, [low, high, under, over] = this.range();
    const image = new ImageData(columns, rows), canvas = this.find("canvas");
    this.values.forEach((value, cell) => {
      if (this.isEmpty(cell)) return;
      const colour = isNaN(value) ? NAN : !isFinite(value) ? INFINITY
        : shade(high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5);
      image.data.set([...colour, 255], 4 * cell);
    });
    Object.assign(canvas, { width: columns, height: rows }).getContext("2d").putImageData(image, 0, 0);
    const shape = clamp(columns / rows, 1 / 4, 16);
    Object.assign(this.map.style, { aspectRatio: shape, maxWidth: `${TALLEST_MAP * shape}px` });
    if (low !== undefined) {
      this.find(".low").textContent = under + this.text(low);
      this.find(".high").textContent = over + this.text(high);
      this.find(".ramp").style.background = `linear-gradient(90deg, ${RAMP.map((c) => `rgb(${c})`)})`;
    }
    // One small cell is easy to miss.
    for (const cell of this.nans.length <= MOST_RINGS && Math.max(columns, rows) > 64 ? this.nans : []) {
      const ring = Object.assign(document.createElement("div"), { className: "ring" });
      this.map.append(this.placed(ring, cell));
    }
  }

  placed(element, cell) {
    const { columns, rows } = this.grid;
    element.style.left = `${100 * (cell % columns + 0.5) / columns}%`;
    element.style.top = `${100 * (Math.floor(cell / columns) + 0.5) / rows}%`;
    return element;
  }

  point(event) {
    const box = this.map.getBoundingClientRect(), { columns, rows } = this.grid;
    this.goTo(Math.floor((event.clientX - box.left) / box.width * columns),
              Math.floor((event.clientY - box.top) / box.height * rows));
  }

  press(event) {
    const { columns } = this.grid, stride = event.shiftKey ? 16 : 1;
    const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (move && this.cell < 0) this.read(0);
    else if (move) this.goTo(this.cell % columns + move[0] * stride, Math.floor(this.cell / columns) + move[1] * stride);
    else if (event.key.toLowerCase() === "n" && this.nans.length) this.read(this.nans.find((n) => n > this.cell) ?? this.nans[0]);
    else return;
    event.preventDefault();
  }

  goTo(column, row) {
    const { columns, rows } = this.grid;
    this.read(clamp(row, 0, rows - 1) * columns + clamp(column, 0, columns - 1));
  }

  read(cell) {
    const { columns, rows, wraps, step_x, step_y, extent } = this.grid;
    const span = (start, length, index, step) => {
      const first = start + index * step, last = Math.min(first + step, start + length) - 1;
      return last > first ? `${first}..${last}` : first;
    };
    const x = span(extent.left, extent.width, wraps ? cell : cell % columns, step_x);
    const y = span(extent.top, extent.height, wraps ? 0 : Math.floor(cell / columns), step_y);
    const value = this.isEmpty(cell) ? "no message" : this.text(this.values[cell]);
    this.find("output").textContent = `[${x},${y}] ${value}`;
    const cursor = this.placed(this.find(".cursor"), this.cell = cell);
    Object.assign(cursor.style, { width: `${100 / columns}%`, height: `${100 / rows}%` });
    cursor.hidden = false;
  }
}

function setUpPictures(element) {
  const figures = [...element.querySelectorAll("figure")], choice = element.querySelector("select");
  const drawn = new Set();
  const show = () => figures.forEach((figure, index) => {
    figure.hidden = index !== (choice?.selectedIndex ?? 0);
    const heat = figure.querySelector(".heat");
    if (heat && !figure.hidden && !drawn.has(heat)) {
      drawn.add(heat);
      new HeatMap(heat);
    }
  });
  choice?.addEventListener("change", show);
  show();
}

function setUpLog(element) {
  const events = dataOf(element);
  const [type, text, count, body, more] =
    ["select", "input", "output", "tbody", "button"].map((each) => element.querySelector(each));
  let matches;
  const showMore = () => {
    for (const [time, ...cells] of matches.slice(body.rows.length, body.rows.length + LOG_PAGE)) {
      const row = body.insertRow();
      row.classList.toggle("bad", cells[1] === "Error");
      for (const cell of [time.toFixed(3), ...cells]) row.insertCell().textContent = cell;
    }
    count.textContent = `showing ${body.rows.length} of ${matches.length}`;
    more.hidden = body.rows.length === matches.length;
  };
  const filter = () => {
    const wanted = text.value.toLowerCase();
    matches = events.filter(([, , kind, , words]) =>
      (!type.value || kind === type.value) && words.toLowerCase().includes(wanted));
    body.replaceChildren();
    showMore();
  };
  element.addEventListener("input", filter);
  more.addEventListener("click", showMore);
  filter();
}

document.querySelectorAll(".pictures").forEach(setUpPictures);
document.querySelectorAll(".log").forEach(setUpLog);
document.querySelectorAll('a[href^="#"]').forEach((link) => link.addEventListener("click", () => {
  document.querySelector(link.hash).closest(".run")?.setAttribute("open", "");
}));
document.querySelector("#theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
