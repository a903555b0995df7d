import { svg } from "./dom.js";

const PATHS = {
  alert: "M12 4 2.8 19.5h18.4zM12 10v4.5M12 17.2v.1",
  brush: "m20 4-9.5 9.5M10.5 13.5c-3-1.5-5 .5-5 3 0 1.5-.8 2.5-2 3 4 1.5 9-.5 7-6",
  check: "m5 12.5 4.5 4.5L19 7.5",
  compass: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M15.5 8.5l-2 5-5 2 2-5z",
  download: "M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 19.5h14",
  eraser: "M20 20H8.5l-4.5-4.5L14 5.5l6 6-8.5 8.5M9 10.5l6 6",
  eye: "M2.5 12Q6 5.5 12 5.5t9.5 6.5Q18 18.5 12 18.5T2.5 12M12 9.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5",
  fit: "M4 9V4h5m6 0h5v5m0 6v5h-5m-6 0H4v-5",
  grid: "M4 4h6.5v6.5H4zm9.5 0H20v6.5h-6.5zM4 13.5h6.5V20H4zm9.5 0H20V20h-6.5z",
  keyboard: "M3 6h18v12H3zM7 10v.1m3.3-.1v.1m3.4-.1v.1M17 10v.1M8 14.3h8",
  lasso: "M6 14.5C1 10 6 4 13 4.5s10 7 3 10c-3 1.2-7 1.2-10 0m0 0c-2 1.5 2.5 3.5 0 6",
  minus: "M5 12h14",
  move: "M12 3v18M3 12h18M9.5 5.5 12 3l2.5 2.5m-5 13L12 21l2.5-2.5m-9-9L3 12l2.5 2.5m13-5L21 12l-2.5 2.5",
  open: "M14 5h5v5m0-5-6 6m-3 8H5v-5m0 5 6-6",
  pause: "M8.5 5v14m7-14v14",
  pencil: "m4 20 1-4.5L16 4.5l3.5 3.5-11 11zM13.5 7l3.5 3.5",
  play: "M7.5 5v14l11-7z",
  plus: "M5 12h14M12 5v14",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13M15.3 15.3 20 20",
  tag: "M4 4h7.5l9 9-7.5 7.5-9-9zM8.5 8.5v.1",
  theme: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5",
  trend: "M4 4v16h16M8 15l3.5-4.5 3 2.5L19.5 7",
  undo: "M8.5 5 4 9.5 8.5 14M4 9.5h10.5a5 5 0 0 1 0 10H11",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
