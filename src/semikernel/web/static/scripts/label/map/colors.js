/** The colors of the points, by class or by the model's doubt, and their legend. */

import { h } from "../../shared/dom.js";
import { swatch } from "../../shared/widgets.js";
import { chip } from "../rows.js";
import { blend, LABELED, NO_CLASS } from "./points.js";

/** @import { ClassInfo } from "../messages.js" */
/** @import { Points } from "./points.js" */
/** @typedef {"class" | "doubt"} Coloring */

const [NEUTRAL, SURE, UNSURE] = ["#8f99ab", "#7fa3dd", "#e8501e"];
const LEGEND_CLASSES = 12;
const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (
  new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true })
);

/** @param {string} color Any CSS color, to the number that a canvas stores for it. */
export function packed(color) {
  pen.fillStyle = color;
  pen.fillRect(0, 0, 1, 1);
  return new Uint32Array(pen.getImageData(0, 0, 1, 1).data.buffer)[0];
}

/**
 * @param {Points} points
 * @param {Coloring} coloring
 * @param {ClassInfo[]} classes
 */
export function paintPoints({ colors, classes: ids, states }, coloring, classes) {
  const [neutral, sure, unsure] = [NEUTRAL, SURE, UNSURE].map(packed);
  const byId = new Map(classes.map(({ id, color }) => [id, packed(color)]));
  for (let at = 0; at < colors.length; at++) {
    const confidence = states[at] === LABELED ? 100 : states[at];
    if (ids[at] === NO_CLASS) colors[at] = neutral;
    else if (coloring === "class") colors[at] = byId.get(ids[at]) ?? neutral;
    else colors[at] = blend(unsure, sure, Math.round(2.56 * confidence));
  }
}

/**
 * @param {Coloring} coloring
 * @param {ClassInfo[]} classes
 */
export function legend(coloring, classes) {
  const note = h("span", "muted", classes.length ? "Ringed rows are labeled" : "No labels yet");
  if (coloring === "doubt") {
    return [
      h("span", "chip", swatch(SURE), "Sure"),
      h("span", "chip", swatch(UNSURE), "Unsure"),
      note,
    ];
  }
  if (classes.length > LEGEND_CLASSES)
    return [h("span", "muted", "Point at a row for its class."), note];
  return [...classes.map(({ name }) => chip(name)), note];
}
