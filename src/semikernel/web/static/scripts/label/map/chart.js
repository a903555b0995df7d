/** The map on the screen, and the gestures that move it and draw a lasso on it. */

import { h, svg } from "../../shared/dom.js";
import { Camera } from "./camera.js";
import { packed } from "./colors.js";

/** @import { Points } from "./points.js" */

/** Finer screens would cost drawing time and show no more. */
const MAX_DENSITY = 2;
/** In pixels: the shortest side of a lasso, and the radius within which a row is pointed at. */
const [LASSO_STEP, REACH] = [6, 14];
/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };
export const ZOOM_STEP = 1.5;

export class Chart {
  /** @type {Points | undefined} */
  points;
  /** @type {"lasso" | "move"} */
  tool = "lasso";
  /** @type {number[][]} The lasso, in places on the map. */
  outline = [];
  camera = new Camera();
  /** @type {Map<number, number[]>} Where each pressed pointer was last. */
  #pressed = new Map();
  #isLassoing = false;
  #isDue = false;
  #theme = { key: "", paper: 0, ink: 0 };

  /**
   * @param {(rows: number[]) => unknown} onSelect
   * @param {(row: number | undefined, point: number[]) => unknown} onPoint
   */
  constructor(onSelect, onPoint) {
    this.onSelect = onSelect;
    this.onPoint = onPoint;
    this.canvas = h("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label":
        "Map of the rows. Arrow keys move it, plus and minus zoom, and Enter selects its middle.",
      onpointerdown: (/** @type {PointerEvent} */ event) => this.#press(event),
      onpointermove: (/** @type {PointerEvent} */ event) => this.#move(event),
      onpointerup: (/** @type {PointerEvent} */ event) => this.#release(event),
      onpointercancel: (/** @type {PointerEvent} */ event) => this.#release(event),
      onpointerleave: () => onPoint(undefined, []),
      onkeydown: (/** @type {KeyboardEvent} */ event) => this.#steer(event),
    });
    this.canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.lasso = svg("polygon");
    this.overlay = svg("svg", { "aria-hidden": true }, this.lasso);
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

  /** Draw before the next frame, once however often this is called. */
  redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.#draw();
    });
  }

  /**
   * @param {number} factor
   * @param {number[]} [point]
   */
  zoomBy(factor, point) {
    if (factor) this.camera.zoomBy(factor, point);
    else this.camera.reset();
    this.onPoint(undefined, []);
    this.redraw();
  }

  /** @param {number[][]} outline */
  select(outline) {
    const rows = this.points?.select(outline) ?? [];
    this.outline = rows.length ? outline : [];
    this.onSelect(rows);
    this.redraw();
  }

  #draw() {
    const { canvas, camera } = this;
    if (!canvas.clientWidth || !canvas.clientHeight) return;
    const density = Math.min(devicePixelRatio, MAX_DENSITY);
    [camera.width, camera.height] = [canvas.clientWidth, canvas.clientHeight];
    const [width, height] = [camera.width, camera.height].map((side) => Math.round(side * density));
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    const { backgroundColor, color } = getComputedStyle(canvas.parentElement ?? canvas);
    if (this.#theme.key !== color) {
      this.#theme = { key: color, paper: packed(backgroundColor), ink: packed(color) };
    }
    this.points?.draw(canvas, camera, this.#theme);
    this.#drawLasso();
  }

  #drawLasso() {
    const corners = this.outline.map((place) => this.camera.toScreen(place));
    this.lasso.setAttribute("points", corners.join(" "));
  }

  /** @param {PointerEvent} event */
  #press(event) {
    if (event.button > 1) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.#pressed.set(event.pointerId, pointOf(event));
    const isMoving = this.tool === "move" || event.shiftKey || event.button === 1;
    if (this.#isLassoing) this.select([]); // a second finger turns a lasso into a pinch
    this.#isLassoing = !isMoving && this.#pressed.size === 1;
    if (this.#isLassoing) this.outline = [this.camera.toMap(pointOf(event))];
    this.onPoint(undefined, []);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const { camera } = this;
    const [point, last] = [pointOf(event), this.#pressed.get(event.pointerId)];
    if (!last) {
      const row = this.points?.nearest(camera.toMap(point), REACH / camera.projection.scale);
      return this.onPoint(row, point);
    }
    if (this.#isLassoing && distance(point, last) < LASSO_STEP) return;
    this.#pressed.set(event.pointerId, point);
    if (this.#isLassoing) {
      this.outline.push(camera.toMap(point));
      return this.#drawLasso();
    }
    const other = [...this.#pressed.values()].find((pressed) => pressed !== point);
    if (other) camera.zoomBy(distance(point, other) / (distance(last, other) || 1), other);
    camera.pan(point.map((at, axis) => (at - last[axis]) / this.#pressed.size));
    this.redraw();
  }

  /** @param {PointerEvent} event */
  #release(event) {
    this.#pressed.delete(event.pointerId);
    if (!this.#isLassoing) return;
    this.#isLassoing = false;
    this.select(this.outline.length > 2 ? this.outline : this.#circle(pointOf(event), REACH));
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    event.preventDefault();
    const speed = event.ctrlKey ? 0.01 : 0.002; // a pinch on a touchpad comes with Ctrl
    this.zoomBy(Math.exp(-speed * event.deltaY), pointOf(event));
  }

  /** @param {KeyboardEvent} event */
  #steer(event) {
    const { camera } = this;
    const step = ARROWS[event.key];
    const middle = [camera.width / 2, camera.height / 2];
    if (event.ctrlKey || event.metaKey) return;
    if (step) camera.pan(step);
    else if (event.key === "+" || event.key === "=") camera.zoomBy(ZOOM_STEP);
    else if (event.key === "-") camera.zoomBy(1 / ZOOM_STEP);
    else if (event.key === "Enter") this.select(this.#circle(middle, Math.min(...middle) / 3));
    else if (event.key === "Escape") this.select([]);
    else return;
    event.preventDefault();
    this.redraw();
  }

  /**
   * @param {number[]} center
   * @param {number} radius
   */
  #circle([x, y], radius) {
    const angles = Array.from({ length: 32 }, (_, corner) => (corner * Math.PI) / 16);
    return angles.map((a) =>
      this.camera.toMap([x + radius * Math.cos(a), y + radius * Math.sin(a)]),
    );
  }
}

/** @param {MouseEvent} event */
function pointOf(event) {
  return [event.offsetX, event.offsetY];
}

/**
 * @param {number[]} first
 * @param {number[]} second
 */
function distance(first, second) {
  return Math.hypot(first[0] - second[0], first[1] - second[1]);
}
