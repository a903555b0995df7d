/** Estimated accuracy against the number of labels, with its interval as a band. */

import { svg } from "../../shared/dom.js";
import { percent, whole } from "../../shared/format.js";

/** @import { CurvePoint } from "../messages.js" */

const [WIDTH, HEIGHT, LEFT, BOTTOM, MARGIN] = [640, 230, 42, 26, 10];

/** @param {CurvePoint[]} history At least one point. */
export function curve(history) {
  const [first, last] = [history[0], history[history.length - 1]];
  const floor = Math.min(Math.floor(5 * Math.min(...history.map(({ low }) => low))) / 5, 0.8);
  const across = roundStep(last.labels / 6);
  const end = Math.ceil(last.labels / across) * across;
  const x = (/** @type {number} */ labels) => LEFT + ((WIDTH - LEFT - MARGIN) * labels) / end;
  const y = (/** @type {number} */ share) =>
    MARGIN + ((HEIGHT - BOTTOM - MARGIN) * (1 - share)) / (1 - floor);
  const points = (/** @type {"value" | "low" | "high"} */ part) =>
    history.map((point) => `${x(point.labels)},${y(point[part])}`);

  const levels = steps(floor, 1, roundStep((1 - floor) / 5)).flatMap((share) => [
    svg("line", { x1: LEFT, x2: WIDTH - MARGIN, y1: y(share), y2: y(share) }),
    svg(
      "text",
      { x: LEFT - 8, y: y(share) + 4, "text-anchor": "end" },
      `${Math.round(100 * share)}%`,
    ),
  ]);
  const ticks = steps(0, end, across).map((labels) => {
    const place = { x: x(labels), y: HEIGHT - 4, "text-anchor": labels < end ? "middle" : "end" };
    return svg("text", place, labels < end ? whole(labels) : `${whole(labels)} labels`);
  });
  const told = [first, last].map(({ value, labels }) => `${percent(value)} at ${labels} labels`);
  return svg(
    "svg",
    {
      class: "curve",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": `Estimated accuracy went from ${told.join(" to ")}.`,
    },
    ...levels,
    ...ticks,
    svg("polygon", { points: [...points("high"), ...points("low").reverse()].join(" ") }),
    svg("polyline", { points: points("value").join(" ") }),
    svg("path", { class: "whisker", d: `M${x(last.labels)},${y(last.low)}V${y(last.high)}` }),
    svg("circle", { cx: x(last.labels), cy: y(last.value), r: 5 }),
  );
}

/** @param {number} least The smallest of 1, 2 or 5 times a power of ten that is at least this. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least - 1e-9) ?? 10);
}

/**
 * @param {number} start
 * @param {number} end
 * @param {number} step
 */
function steps(start, end, step) {
  const length = Math.floor((end - start) / step + 1e-9) + 1;
  return Array.from({ length }, (_, place) => end - place * step);
}
