/** The page for painting: an image, or the frames of a video. */

import { fill, h, refill } from "../shared/dom.js";
import { counted } from "../shared/format.js";
import { digitOf, isPlain, isShortcut, main, onKey, showMasthead } from "../shared/frame.js";
import { Api, complain, messageOf, poll } from "../shared/server.js";
import { button, emptyState, showDialog, writtenFiles } from "../shared/widgets.js";
import { Player } from "./player.js";
import { Stage } from "./stage.js";
import { ERASER, Toolbar } from "./toolbar.js";

/** @import { Shortcuts } from "../shared/frame.js" */
/** @import { Actions, CanvasInfo, CanvasState, Stroke } from "./messages.js" */

/** @type {Api<Actions>} */
const api = new Api();

/** @type {Shortcuts} */
const SHORTCUTS = [
  [["1–9"], "Paint with that segment"],
  [["E"], "Eraser"],
  [["[", "]"], "Smaller or larger brush"],
  [["H"], "Hide or show the paint"],
  [["Ctrl", "Z"], "Undo"],
  [["←", "→"], "On the picture: move the brush, also up and down"],
  [["Enter"], "On the picture: lower or lift the brush"],
];
/** @type {Shortcuts} */
const VIDEO_SHORTCUTS = [[[",", "."], "The frame before or after"]];

class PaintPage {
  /** @type {number[]} The strokes of this tab, which it undoes before those of others. */
  #own = [];
  /** Steps run one after another, so that strokes are saved in the order of painting. */
  #queue = Promise.resolve();
  #isExportQueued = false;
  #awaitsExport = false;
  /** @type {CanvasState | undefined} */
  state;

  /** @param {CanvasInfo} about */
  constructor(about) {
    this.stage = new Stage(about, (stroke) => this.#paint(stroke));
    const exportAll = () => this.#export();
    this.toolbar = new Toolbar(this.stage, { undo: () => this.#undo(), exportAll });
    this.player = about.isVideo
      ? new Player(this.stage, () => this.run(() => api.call("track", {})))
      : null;
    this.hint = h("p", { class: "hint", role: "status" });
    this.notice = h("p", { class: "notice", role: "status", hidden: true });
    const parts = [
      this.toolbar.element,
      this.notice,
      this.stage.element,
      this.player?.element,
      this.hint,
    ];
    this.element = h("div", "painting", ...parts);
  }

  /** @param {() => Promise<unknown>} step Run it in turn, then show what has changed. */
  run(step = async () => {}) {
    this.#queue = this.#queue
      .then(step)
      .then(() => this.#refresh())
      .catch(complain);
    return this.#queue;
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    const { toolbar, player, stage } = this;
    /** @type {Record<string, () => unknown>} */
    const actions = {
      e: () => toolbar.choose(ERASER),
      h: () => toolbar.togglePaint(),
      "[": () => toolbar.growBrush(-4),
      "]": () => toolbar.growBrush(4),
      ",": () => player?.goTo(stage.frame - 1),
      ".": () => player?.goTo(stage.frame + 1),
    };
    if (isShortcut(event, "z")) this.#undo();
    else if (!isPlain(event)) return false;
    else if (Number(digitOf(event))) toolbar.choose(Number(digitOf(event)));
    else if (event.key.toLowerCase() in actions) actions[event.key.toLowerCase()]();
    else return false;
    return true;
  }

  /** @param {Stroke} stroke */
  #paint(stroke) {
    const { stage } = this;
    stage.strokes.push(stroke);
    this.run(async () => {
      stroke.id = (await api.save("paint", stroke))?.id;
      if (stroke.id) this.#own.push(stroke.id);
      else stage.strokes = stage.strokes.filter((other) => other !== stroke);
      stage.drawStrokes();
    });
  }

  /** Take back the latest stroke, and go to its frame, so that nothing changes unseen. */
  #undo() {
    this.run(async () => {
      const saved = this.stage.strokes.filter((stroke) => stroke.id);
      const last = saved.findLast((stroke) => this.#own.includes(stroke.id ?? 0)) ?? saved.at(-1);
      if (!last?.id) return;
      await api.save("undo", { id: last.id });
      this.player?.goTo(last.frame);
    });
  }

  #export() {
    if (this.#isExportQueued) return;
    this.#isExportQueued = true;
    this.run(async () => {
      try {
        if (this.#awaitsExport || !(await mayExport(await api.call("state", {})))) return;
        await api.call("export", {});
        this.#awaitsExport = true;
      } finally {
        this.#isExportQueued = false;
      }
    });
  }

  async #refresh() {
    const { stage, toolbar, state: before } = this;
    const state = await api.call("state", {});
    const isChanged = state.version !== before?.version;
    if (isChanged) {
      const saved = await api.call("strokes", {});
      stage.strokes = [...saved, ...stage.strokes.filter((stroke) => !stroke.id)];
    }
    this.state = state;
    if (isChanged || state.layers !== before?.layers) {
      stage.load().catch(complain);
    }
    toolbar.offer(state.segments);
    toolbar.undoButton.disabled = !stage.strokes.length;
    toolbar.exportButton.disabled = state.keyFrame === null || state.task !== "";
    this.player?.show(state);
    this.notice.hidden = !state.notice;
    refill(this.notice, state.notice, () => [state.notice]);
    const text = describe(state, stage);
    refill(this.hint, text, () => [
      state.task && h("span", "spinner"),
      h("span", state.problem ? "notice" : "", text),
      // Apart from Track, so that the second click of two cannot land on it.
      state.task &&
        this.player &&
        button("quiet", () => this.run(() => api.call("stop", {})), "Stop"),
    ]);
    if (this.#awaitsExport && !state.task) {
      this.#awaitsExport = false;
      if (state.exported.length) showDialog("Exported", [writtenFiles(state.exported)]);
    }
  }
}

/** @param {CanvasState} state */
async function mayExport({ timeline }) {
  if (timeline.includes("-") || !timeline.includes("s")) return true;
  const text =
    "Your latest strokes have not reached the other frames. Track again first, or export " +
    "every frame as it is shown now.";
  return showDialog("Not tracked yet", [h("p", {}, text)], "Export as shown");
}

/**
 * What to do next, or what is going on.
 * @param {CanvasState} state
 * @param {Stage} stage
 */
function describe({ problem, task, timeline, keyFrame, markedFrames, isRead }, stage) {
  const { isVideo } = stage.about;
  const isTracked = !/[-s]/.test(timeline);
  if (problem) return problem;
  if (task && isVideo && !isRead) return "Reading the video…";
  if (task && isVideo && timeline.includes("-"))
    return "Tracking. You can look at the frames that are done.";
  if (task) return task === "exporting" ? "Writing the files…" : "Tracking…";
  if (stage.segment === ERASER)
    return "The eraser takes strokes away. To shrink a segment, paint with the color beside it.";
  if (!markedFrames.length)
    return "Paint a stroke on something. Then press 2 and paint what lies around it.";
  if (keyFrame === null) return "Now choose another color, and paint what lies around it.";
  if (!isVideo) return "Add a stroke wherever a segment is wrong, then export.";
  if (isTracked)
    return `All ${counted(timeline.length, "frame")} are tracked. Correct the frame where a mistake begins, or export.`;
  if (timeline[stage.frame] === "-")
    return "Press Track to give this frame its segments. Strokes here will correct them.";
  return timeline.includes("-")
    ? "When this frame looks right, track its objects through the video."
    : "Track again to carry your corrections to the other frames.";
}

try {
  const about = await api.call("about", {});
  const shortcuts = about.isVideo ? [...SHORTCUTS, ...VIDEO_SHORTCUTS] : SHORTCUTS;
  showMasthead({ ...about, detail: `${about.width} × ${about.height}`, shortcuts });
  const page = new PaintPage(about);
  fill(main, page.element);
  onKey((event) => page.handleKey(event));
  await page.run();
  poll(
    () => page.run(),
    () => (page.state?.task ? 250 : 1000),
  );
} catch (error) {
  fill(main, emptyState("alert", "The picture could not be opened", messageOf(error)));
}
