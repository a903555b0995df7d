// Do not edit: `npm run types` writes this from semikernel.web.painting.messages.

export type Actions = {
  about: { request: Record<string, never>; reply: CanvasInfo };
  strokes: { request: Record<string, never>; reply: Array<Stroke> };
  paint: { request: Stroke; reply: Stroke };
  undo: { request: UndoStrokeRequest; reply: null };
  track: { request: Record<string, never>; reply: null };
  export: { request: Record<string, never>; reply: null };
  stop: { request: Record<string, never>; reply: null };
  state: { request: Record<string, never>; reply: CanvasState };
};

export type CanvasInfo = {
  name: string;
  store: string;
  isVideo: boolean;
  width: number;
  height: number;
  colors: Array<string>;
};

export type CanvasState = {
  version: number;
  keyFrame: number | null;
  markedFrames: Array<number>;
  segments: number;
  timeline: string;
  layers: number;
  isRead: boolean;
  task: CanvasTask;
  problem: string;
  notice: string;
  exported: Array<string>;
};

export type CanvasTask = "" | "exporting" | "tracking";

export type Stroke = {
  frame: number;
  segment: number;
  radius: number;
  points: Array<Array<number>>;
  id?: number;
};

export type UndoStrokeRequest = {
  id: number;
};
