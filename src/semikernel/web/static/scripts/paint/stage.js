/** The picture, with its segments and strokes laid over it, and the brush. */

import { contextOf, h } from "../shared/dom.js";
import { request } from "../shared/server.js";

/** @import { CanvasInfo, Stroke } from "./messages.js" */

/** The longer side of the layer of strokes, whatever the size of the file. */
const LAYER_PIXELS = 2000;
const MAX_ZOOM = 8;
/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Stage {
  frame = 0;
  /** The frame on the screen. It lags behind `frame` during a load, and is the one that is painted. */
  shownFrame = 0;
  segment = 1;
  /** @type {Stroke[]} */
  strokes = [];
  /** @type {Stroke | null} The stroke under the brush. */
  #wet = null;
  #radius = 1;
  #zoom = 1;
  #isLoading = false;
  #isOutdated = false;

  /**
   * @param {CanvasInfo} about
   * @param {(stroke: Stroke) => unknown} onStroke
   */
  constructor(about, onStroke) {
    this.about = about;
    this.onStroke = onStroke;
    this.point = [about.width / 2, about.height / 2];
    this.scale = LAYER_PIXELS / Math.max(about.width, about.height);
    const [width, height] = [about.width, about.height].map((side) => Math.ceil(side * this.scale));
    this.photo = h("img", { src: "frames/0", alt: about.name });
    this.tint = h("canvas", "segments");
    this.paint = h("canvas", { width, height });
    this.brush = h("div", { class: "brush", hidden: true });
    /** @type {HTMLElement} */
    this.picture = h(
      "div",
      {
        class: "picture",
        style: { "--ratio": about.width / about.height },
        tabindex: 0,
        role: "application",
        "aria-label": "Picture. The arrow keys move the brush, and Enter lowers and lifts it.",
        onpointerdown: (/** @type {PointerEvent} */ event) => this.#press(event),
        onpointermove: (/** @type {PointerEvent} */ event) => this.#moveTo(this.#locate(event)),
        onpointerup: () => this.lift(),
        onpointercancel: () => this.#discard(),
        onpointerleave: () => this.brush.toggleAttribute("hidden", true),
        onkeydown: (/** @type {KeyboardEvent} */ event) => this.#steer(event),
      },
      ...[this.photo, this.tint, this.paint, this.brush],
    );
    this.element = h("div", "stage", this.picture);
  }

  get isPainting() {
    return this.#wet !== null;
  }

  /** @param {number} size The brush's width, in thousandths of the picture's longer side. */
  setSize(size) {
    this.#radius = (size * Math.max(this.about.width, this.about.height)) / 2000;
    this.brush.style.width = `${(200 * this.#radius) / this.about.width}%`;
  }

  /** @param {number} factor */
  zoomBy(factor) {
    const { element } = this;
    const x = (element.scrollLeft + element.clientWidth / 2) / element.scrollWidth;
    const y = (element.scrollTop + element.clientHeight / 2) / element.scrollHeight;
    this.#zoom = Math.min(Math.max(this.#zoom * factor, 1), MAX_ZOOM);
    this.picture.style.setProperty("--zoom", String(this.#zoom));
    element.scrollLeft = x * element.scrollWidth - element.clientWidth / 2;
    element.scrollTop = y * element.scrollHeight - element.clientHeight / 2;
  }

  /** Show the frame with its segments. Calls that come during a load lead to one more load. */
  async load() {
    this.#isOutdated = true;
    if (this.#isLoading) return;
    this.#isLoading = true;
    this.picture.ariaBusy = "true";
    try {
      while (this.#isOutdated) {
        this.#isOutdated = false;
        await this.#loadFrame(this.frame);
      }
    } finally {
      this.#isLoading = false;
      this.picture.ariaBusy = "false";
    }
  }

  drawStrokes() {
    const pen = contextOf(this.paint);
    pen.reset();
    pen.scale(this.scale, this.scale);
    pen.lineCap = pen.lineJoin = "round";
    const strokes = this.#wet ? [...this.strokes, this.#wet] : this.strokes;
    for (const { segment, radius, points } of strokes.filter((s) => s.frame === this.shownFrame)) {
      pen.globalCompositeOperation = segment ? "source-over" : "destination-out";
      pen.strokeStyle = this.about.colors[segment];
      pen.lineWidth = 2 * radius;
      pen.beginPath();
      pen.moveTo(points[0][0] - 0.01, points[0][1]); // a dot needs some length to be drawn
      for (const [x, y] of points) pen.lineTo(x, y);
      pen.stroke();
    }
  }

  /** @param {number} frame */
  async #loadFrame(frame) {
    const photo = h("img", { src: `frames/${frame}` });
    const [answer] = await Promise.all([request(`segments/${frame}`), photo.decode()]);
    const segments = answer.status === 204 ? null : await createImageBitmap(await answer.blob());
    if (this.#wet && frame !== this.shownFrame) {
      this.frame = this.shownFrame; // the picture must not change under the brush
      return;
    }
    this.shownFrame = frame;
    this.photo.src = photo.src;
    this.tint.width = segments?.width ?? 1;
    this.tint.height = segments?.height ?? 1;
    if (segments) contextOf(this.tint).drawImage(segments, 0, 0);
    segments?.close();
    this.drawStrokes();
  }

  /** @param {PointerEvent} event */
  #locate(event) {
    const box = this.picture.getBoundingClientRect();
    const scale = this.about.width / box.width;
    return [(event.clientX - box.left) * scale, (event.clientY - box.top) * scale];
  }

  /** @param {PointerEvent} event */
  #press(event) {
    if (event.button !== 0 || !event.isPrimary) return;
    this.picture.setPointerCapture(event.pointerId);
    this.#moveTo(this.#locate(event));
    this.#lower();
  }

  /** @param {KeyboardEvent} event */
  #steer(event) {
    const direction = ARROWS[event.key];
    if (direction) {
      const step = this.about.width / (event.shiftKey ? 10 : 50);
      this.#moveTo(this.point.map((place, axis) => place + step * direction[axis]));
    } else if (event.key !== "Enter") return;
    else if (this.#wet) this.lift();
    else this.#lower();
    event.preventDefault();
  }

  /** @param {number[]} point */
  #moveTo(point) {
    const sides = [this.about.width, this.about.height];
    this.point = point.map(
      (at, axis) => Math.round(10 * Math.min(Math.max(at, 0), sides[axis])) / 10,
    );
    this.brush.hidden = false;
    this.brush.style.left = `${(100 * this.point[0]) / sides[0]}%`;
    this.brush.style.top = `${(100 * this.point[1]) / sides[1]}%`;
    if (!this.#wet) return;
    this.#wet.points.push(this.point);
    this.drawStrokes();
  }

  #lower() {
    const { shownFrame: frame, segment, point } = this;
    this.#wet = { frame, segment, radius: this.#radius, points: [point] };
    this.drawStrokes();
  }

  /** The browser has taken the touch for a gesture of two fingers. */
  #discard() {
    this.#wet = null;
    this.drawStrokes();
  }

  lift() {
    const stroke = this.#wet;
    this.#wet = null;
    if (stroke) this.onStroke(stroke);
  }
}
