/** The segments to paint with, the eraser, the size of the brush, and the view. */

import { fill, h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { button, iconButton, segmented, swatch } from "../shared/widgets.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Easel } from "./easel.js" */

export const ERASER = 0;
const ZOOM_STEP = 1.6;

export class Toolbar {
  #count = 0;
  /** @type {(segment: number) => void} */
  #press = () => {};

  /**
   * @param {Easel} easel
   * @param {{undo: () => unknown, exportAll: () => unknown}} actions
   */
  constructor(easel, { undo, exportAll }) {
    this.easel = easel;
    this.paints = h("div");
    this.size = h("input", { type: "range", min: 2, max: 80, value: 14 });
    this.size.addEventListener("input", () => this.growBrush(0));
    this.undoButton = iconButton("undo", "Undo", undo);
    this.peekButton = iconButton("eye", "Hide the paint", () => this.togglePaint());
    this.exportButton = button("", exportAll, icon("download"), "Export");
    const add = iconButton("plus", "Add a segment", () => this.choose(this.#count + 1));
    const view = [
      iconButton("search", "Zoom in", () => easel.zoomBy(ZOOM_STEP)),
      iconButton("fit", "Show the whole picture", () => easel.zoomBy(0)),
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
    const { colors } = this.easel.about;
    if (count <= this.#count || count >= colors.length) return;
    this.#count = count;
    /** @type {[number, ...Child[]][]} */
    const options = colors
      .slice(1, count + 1)
      .map((color, at) => [at + 1, swatch(color), h("span", "spoken", "Segment "), `${at + 1}`]);
    options.push([ERASER, icon("eraser"), "Eraser"]);
    const group = segmented("Paint", options, this.easel.segment, (value) => this.choose(value));
    this.#press = group.press;
    fill(this.paints, group.element);
  }

  /** @param {number} segment */
  choose(segment) {
    this.offer(segment);
    this.easel.segment = Math.min(segment, this.#count);
    this.#press(this.easel.segment);
  }

  /** @param {number} step */
  growBrush(step) {
    this.size.valueAsNumber += step;
    this.easel.setSize(this.size.valueAsNumber);
  }

  togglePaint() {
    this.peekButton.ariaPressed = String(this.easel.picture.classList.toggle("bare"));
  }
}
