/** Which part of the map, a unit square, is on the screen. */

const MAX_ZOOM = 200;
/** The share of the screen's shorter side that the whole map takes. */
const FILL = 0.84;

export class Camera {
  width = 1;
  height = 1;
  zoom = 1;
  center = [0.5, 0.5];

  /** A place on the map stands at `place * scale + shift` on the screen. */
  get projection() {
    const scale = FILL * Math.min(this.width, this.height) * this.zoom;
    const shift = [
      this.width / 2 - this.center[0] * scale,
      this.height / 2 - this.center[1] * scale,
    ];
    return { scale, shift };
  }

  /** @param {number[]} point */
  toMap(point) {
    const { scale, shift } = this.projection;
    return point.map((at, axis) => (at - shift[axis]) / scale);
  }

  /** @param {number[]} place */
  toScreen(place) {
    const { scale, shift } = this.projection;
    return place.map((at, axis) => at * scale + shift[axis]);
  }

  /** @param {number[]} step In pixels. */
  pan(step) {
    const { scale } = this.projection;
    this.center = this.center.map((at, axis) => Math.min(Math.max(at - step[axis] / scale, 0), 1));
  }

  /**
   * @param {number} factor
   * @param {number[]} point Stays where it is.
   */
  zoomBy(factor, point = [this.width / 2, this.height / 2]) {
    const place = this.toMap(point);
    this.zoom = Math.min(Math.max(this.zoom * factor, 1), MAX_ZOOM);
    const moved = this.toScreen(place);
    this.pan([point[0] - moved[0], point[1] - moved[1]]);
  }

  reset() {
    this.zoom = 1;
    this.center = [0.5, 0.5];
  }
}
