/** The controls of a video: play, scrub and track, over a bar that shows which frames are done. */

import { contextOf, fill, h, refill } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { complain } from "../shared/server.js";
import { button, iconButton } from "../shared/widgets.js";

/** @import { Stage } from "./stage.js" */
/** @import { CanvasState } from "./messages.js" */

const FRAME_MS = 50;
/** @type {Record<string, number>} */
const OPACITY = { t: 1, s: 0.35, "-": 0 };

export class Player {
  #count = 1;
  #isPlaying = false;

  /**
   * @param {Stage} stage
   * @param {() => unknown} onTrack
   */
  constructor(stage, onTrack) {
    this.stage = stage;
    this.playButton = iconButton("play", "Play or pause", () => this.togglePlay());
    this.bar = h("canvas", { height: 1 });
    this.pins = h("div", "pins");
    this.slider = h("input", { type: "range", min: 0, max: 0, value: 0, "aria-label": "Frame" });
    this.slider.addEventListener("input", () => this.goTo(this.slider.valueAsNumber));
    this.position = h("span", "number");
    this.trackButton = button("primary", onTrack);
    const timeline = h("div", "timeline", this.bar, this.pins, this.slider);
    this.element = h("div", "player", this.playButton, timeline, this.position, this.trackButton);
  }

  /** @param {CanvasState} state */
  show({ timeline, markedFrames, task, keyFrame }) {
    this.#count = timeline.length;
    this.slider.max = String(this.#count - 1);
    this.#showPosition();
    this.bar.width = this.#count;
    const pen = contextOf(this.bar);
    pen.fillStyle = getComputedStyle(this.bar).color;
    for (const [frame, letter] of [...timeline].entries()) {
      pen.globalAlpha = OPACITY[letter];
      pen.fillRect(frame, 0, 1, 1);
    }
    const places = markedFrames.map((frame) => `${(100 * frame) / (this.#count - 1 || 1)}%`);
    refill(this.pins, places, () => places.map((left) => h("i", { style: { left } })));
    const name = timeline.includes("s") && !timeline.includes("-") ? "Track again" : "Track";
    this.trackButton.textContent = name;
    this.trackButton.disabled = task !== "" || keyFrame === null || !/[-s]/.test(timeline);
  }

  /** @param {number} frame */
  goTo(frame) {
    this.stage.lift();
    this.stage.frame = Math.min(Math.max(frame, 0), this.#count - 1);
    this.#showPosition();
    return this.stage.load().catch(complain);
  }

  async togglePlay() {
    this.#setPlaying(!this.#isPlaying);
    if (this.#isPlaying && this.stage.frame === this.#count - 1) await this.goTo(0);
    while (this.#isPlaying && this.stage.frame < this.#count - 1 && !this.stage.isPainting) {
      const pause = new Promise((resolve) => setTimeout(resolve, FRAME_MS));
      await Promise.all([this.goTo(this.stage.frame + 1), pause]);
    }
    this.#setPlaying(false);
  }

  /** @param {boolean} isPlaying */
  #setPlaying(isPlaying) {
    this.#isPlaying = isPlaying;
    fill(this.playButton, icon(isPlaying ? "pause" : "play"));
  }

  #showPosition() {
    this.slider.valueAsNumber = this.stage.frame;
    this.position.textContent = `${this.stage.frame} / ${this.#count - 1}`;
  }
}
