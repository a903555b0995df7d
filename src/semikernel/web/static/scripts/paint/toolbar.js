/** The segments to paint with, the eraser, the size of the brush, and the view. */

import { fill, h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { button, iconButton, segmented, swatch } from "../shared/widgets.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Stage } from "./stage.js" */

export const ERASER = 0;
const ZOOM_STEP = 1.6;

export class Toolbar {
  #count = 0;
  /** @type {(segment: number) => void} */
  #press = () => {};

  /**
   * @param {Stage} stage
   * @param {{undo: () => unknown, exportAll: () => unknown}} actions
   */
  constructor(stage, { undo, exportAll }) {
    this.stage = stage;
    this.paints = h("div");
    this.size = h("input", { type: "range", min: 2, max: 80, value: 14 });
    this.size.addEventListener("input", () => this.growBrush(0));
    this.undoButton = iconButton("undo", "Undo", undo);
    this.peekButton = iconButton("eye", "Hide the paint", () => this.togglePaint());
    this.exportButton = button("", exportAll, icon("download"), "Export");
    const add = iconButton("plus", "Add a segment", () => this.choose(this.#count + 1));
    const view = [
      iconButton("search", "Zoom in", () => stage.zoomBy(ZOOM_STEP)),
      iconButton("fit", "Show the whole picture", () => stage.zoomBy(0)),
    ];
    this.element = h(
      "div",
      "toolbar",
      h("div", "row", this.paints, add),
      h("label", {}, "Brush", this.size),
      h("div", "row push", this.undoButton, this.peekButton, ...view, this.exportButton),
    );
    this.offer(2);
    this.growBrush(0);
  }

  /** @param {number} count Show at least this many segments. */
  offer(count) {
    const { colors } = this.stage.about;
    if (count <= this.#count || count >= colors.length) return;
    this.#count = count;
    /** @type {[number, ...Child[]][]} */
    const options = colors
      .slice(1, count + 1)
      .map((color, at) => [at + 1, swatch(color), h("span", "spoken", "Segment "), `${at + 1}`]);
    options.push([ERASER, icon("eraser"), "Eraser"]);
    const group = segmented("Paint", options, this.stage.segment, (value) => this.choose(value));
    this.#press = group.press;
    fill(this.paints, group.element);
  }

  /** @param {number} segment */
  choose(segment) {
    this.offer(segment);
    this.stage.segment = Math.min(segment, this.#count);
    this.#press(this.stage.segment);
  }

  /** @param {number} step */
  growBrush(step) {
    this.size.valueAsNumber += step;
    this.stage.setSize(this.size.valueAsNumber);
  }

  togglePaint() {
    this.peekButton.ariaPressed = String(this.stage.picture.classList.toggle("bare"));
  }
}
