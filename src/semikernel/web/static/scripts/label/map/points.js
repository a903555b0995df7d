/** The rows as points: drawing them, and finding those under the pointer or inside a lasso. */

import { contextOf } from "../../shared/dom.js";

/** @import { Camera } from "./camera.js" */

/** The class id of a point with neither a label nor a guess. */
export const NO_CLASS = 0xffff;
/** The state of a labeled point; for the others it is the model's confidence in percent. */
export const LABELED = 255;

export class Points {
  /** @type {Uint8Array | null} 1 for each point in the lasso. */
  selected = null;
  /** @type {ImageData | undefined} */
  #image;

  /** @param {ArrayBuffer} buffer An array after another: row, x, y, class id and state. */
  constructor(buffer) {
    const count = buffer.byteLength / 15;
    this.count = count;
    this.rows = new Uint32Array(buffer, 0, count);
    this.x = new Float32Array(buffer, 4 * count, count);
    this.y = new Float32Array(buffer, 8 * count, count);
    this.classes = new Uint16Array(buffer, 12 * count, count);
    this.states = new Uint8Array(buffer, 14 * count, count);
    /** As the canvas stores them: red in the lowest byte. */
    this.colors = new Uint32Array(count);
    this.labeled = Uint32Array.from(this.states.keys()).filter((at) => this.states[at] === LABELED);
  }

  /**
   * Dots are blended straight into pixels. That is many times as fast as drawing a shape for each,
   * and needs no graphics card.
   * @param {HTMLCanvasElement} canvas
   * @param {Camera} camera
   * @param {{paper: number, ink: number}} theme
   */
  draw(canvas, camera, { paper, ink }) {
    const { width, height } = canvas;
    if (this.#image?.width !== width || this.#image.height !== height) {
      this.#image = new ImageData(width, height);
    }
    const pixels = new Uint32Array(this.#image.data.buffer).fill(paper);
    const density = width / camera.width;
    const { scale, shift } = camera.projection;
    const [factor, left, top] = [scale, ...shift].map((value) => value * density);
    const radius = Math.min(Math.max((0.19 * scale) / Math.sqrt(this.count), 1), 5) * density;
    const { x, y, colors, selected } = this;

    /**
     * @param {number} at
     * @param {Dot} dot
     * @param {number} color
     */
    function stamp(at, { reach, offsets, weights }, color) {
      const column = Math.round(x[at] * factor + left);
      const line = Math.round(y[at] * factor + top);
      if (column < reach || line < reach || column >= width - reach || line >= height - reach)
        return;
      const center = line * width + column;
      const fading = selected && !selected[at] ? 3 : 0;
      for (let part = 0; part < offsets.length; part++) {
        const place = center + offsets[part];
        pixels[place] = blend(pixels[place], color, weights[part] >> fading);
      }
    }

    const plain = dot(radius, 0.8, width);
    for (let at = 0; at < this.count; at++) stamp(at, plain, colors[at]);
    const [ring, core] = [1.7, 0.6].map((extra) => dot(radius + extra * density, 1, width));
    for (const at of this.labeled) {
      stamp(at, ring, ink);
      stamp(at, core, colors[at]);
    }
    contextOf(canvas).putImageData(this.#image, 0, 0);
  }

  /**
   * The row nearest to a place on the map, if one is within reach.
   * @param {number[]} place
   * @param {number} reach
   */
  nearest([x, y], reach) {
    let [best, least] = [-1, reach ** 2];
    for (let at = 0; at < this.count; at++) {
      const distance = (this.x[at] - x) ** 2 + (this.y[at] - y) ** 2;
      if (distance < least) [best, least] = [at, distance];
    }
    return best < 0 ? undefined : this.rows[best];
  }

  /**
   * Select the points inside an outline, by the rule of odd crossings. Returns their rows,
   * the unlabeled ones first.
   * @param {number[][]} outline
   */
  select(outline) {
    const inside = new Uint8Array(this.count);
    const { x, y } = this;
    for (const [corner, [x1, y1]] of outline.entries()) {
      const [x2, y2] = outline[(corner + 1) % outline.length];
      const slope = (x2 - x1) / (y2 - y1);
      for (let at = 0; at < this.count; at++) {
        if (y1 > y[at] !== y2 > y[at] && x[at] < x1 + (y[at] - y1) * slope) inside[at] ^= 1;
      }
    }
    const found = [...inside.keys()].filter((at) => inside[at]);
    this.selected = found.length ? inside : null;
    const isLabeled = (/** @type {number} */ at) => Number(this.states[at] === LABELED);
    return found.sort((a, b) => isLabeled(a) - isLabeled(b)).map((at) => this.rows[at]);
  }
}

/**
 * `weight` parts in 256 of `over`, on `under`. Red and blue share one multiplication.
 * @param {number} under
 * @param {number} over
 * @param {number} weight
 */
export function blend(under, over, weight) {
  const rest = 256 - weight;
  const redBlue = Math.imul(under & 0xff00ff, rest) + Math.imul(over & 0xff00ff, weight);
  const green = Math.imul(under & 0xff00, rest) + Math.imul(over & 0xff00, weight);
  return 0xff000000 | ((redBlue >>> 8) & 0xff00ff) | ((green >>> 8) & 0xff00);
}

/** @typedef {ReturnType<typeof dot>} Dot */

/**
 * The pixels of a round dot with a soft rim, as offsets from its center, and their weights.
 * @param {number} radius
 * @param {number} opacity
 * @param {number} width Of the canvas.
 */
function dot(radius, opacity, width) {
  const reach = Math.ceil(radius);
  const [offsets, weights] = /** @type {number[][]} */ ([[], []]);
  for (let down = -reach; down <= reach; down++) {
    for (let across = -reach; across <= reach; across++) {
      const cover = Math.min(radius + 0.5 - Math.hypot(down, across), 1);
      if (cover < 0.1) continue;
      offsets.push(down * width + across);
      weights.push(256 * opacity * cover);
    }
  }
  return { reach, offsets: Int32Array.from(offsets), weights: Int32Array.from(weights) };
}
