/** What packing.py makes of a column. */
type PackedColumn =
  | { type: "constant"; value: number }
  | { type: "text"; data: string }
  | { type: "choice"; texts: PackedColumn; choice: PackedColumn }
  | { type: NumberType; differences: boolean; data: string };
type NumberType = "u1" | "u2" | "u4" | "u8" | "i1" | "i2" | "i4" | "i8" | "f4" | "f8";

/** `total` counts the rows that the page had no room for too. */
interface PackedTable {
  length: number;
  total?: number;
  columns: Record<string, PackedColumn>;
}

/** The least and the greatest, both included. */
type Span = [number, number];

interface PackedValue {
  name: string;
  step: "launch" | "turn" | "round";
  nonFinite: number;
  histogram: PackedTable;
  exact?: PackedColumn;
  notable?: PackedTable;
  tiles?: PackedTable;
}

/** What pictures.py makes of a picture. */
interface PackedPicture {
  bounds: { x: Span; y: Span; z: Span };
  count: number;
  processes: number;
  hasPlaces: boolean;
  frames: PackedTable;
  places: PackedTable | null;
  tilePlaces: PackedTable | null;
  tileSides: { x: number; y: number; z: number };
  values: PackedValue[];
  command: string;
}

interface PackedTimeline {
  end: number;
  kernels: string[];
  launches: PackedTable;
  frames: PackedTable;
  levels: { name: string; peakTimes: number[]; isReadings: boolean; changes: PackedTable }[];
}

/** Brings one element to life, and gives the function that draws it from the state. */
type Widget = (
  root: HTMLElement,
  state: import("page/state.js").Scope,
) => Promise<() => Promise<void> | void>;

/** The little of the chart library that the page uses. */
interface ChartElement extends HTMLElement {
  layout: Record<string, { range: Span }>;
  on<Event>(name: string, listener: (event: Event) => void): void;
}
interface ChartLibrary {
  react(
    element: HTMLElement,
    traces: object[],
    layout: object,
    config: object,
  ): Promise<ChartElement>;
}
interface Window {
  Plotly?: ChartLibrary;
}
