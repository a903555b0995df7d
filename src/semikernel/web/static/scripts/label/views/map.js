/** A map on which like rows lie together, to see what is there and to circle rows. */

import { fill, h, refill } from "../../shared/dom.js";
import { counted } from "../../shared/format.js";
import { icon } from "../../shared/icons.js";
import { complain, request } from "../../shared/server.js";
import { button, emptyState, iconButton, segmented } from "../../shared/widgets.js";
import { Chart, ZOOM_STEP } from "../map/chart.js";
import { legend, paintPoints } from "../map/colors.js";
import { Points } from "../map/points.js";
import { tile } from "../rows.js";
import { api, ask, cardsOf, session, tab } from "../session.js";
import { Sheet } from "../sheet.js";
import { countChips, traitBadges } from "../summary.js";

/** @import { Coloring } from "../map/colors.js" */
/** @import { SessionStatus } from "../messages.js" */

const PEEK_DELAY_MS = 60;
/** The commonest classes that are named for the circled rows. */
const TALLIED = 4;

export class MapView {
  /** @type {Coloring} */
  #coloring = "class";
  #loaded = { maps: 0, version: -1, fitted: -1 };
  #peekTimer = 0;
  peek = h("div");
  legend = h("div", "row legend");
  count = h("h2", { "aria-live": "polite" });
  traits = h("div", "row traits");
  labels = h("div", "row small tally");
  sheet = new Sheet();
  /** @type {number[]} */
  #circled = [];

  constructor() {
    this.chart = new Chart(
      (rows) => this.#showRows(rows),
      (row, point) => this.#peekAt(row, point),
    );
    this.redrawButton = button("", () => this.#request(true), "Redraw");
    this.redrawButton.title = "Lay the rows out anew, by what the model has learned";
    this.frame = h("div", "chart");
    const drawer = h("div", "drawer", this.count, this.traits, this.labels, this.sheet.element);
    this.element = h("div", "map-view", this.frame, drawer);
    this.#showRows([]);
    this.#request(false);
  }

  /** @param {SessionStatus} status */
  async update({ maps, version, fitted, classes, activity, mapProblem: problem }) {
    const { chart } = this;
    this.redrawButton.disabled = activity === "mapping" || classes.length < 2;
    chart.redraw(); // the theme may have changed
    if (!maps) {
      const waiting = emptyState("spinner", "Drawing the map", "You can go on labeling meanwhile.");
      const state = problem ? emptyState("alert", "The map could not be drawn", problem) : waiting;
      return refill(this.frame, problem, () => [state]);
    }
    const [before, now] = [this.#loaded, { maps, version, fitted }];
    if (JSON.stringify(before) === JSON.stringify(now)) return;
    this.#loaded = now;
    if (version !== before.version) this.#countLabels(this.#circled).catch(complain);
    const points = new Points(await (await request("map")).arrayBuffer());
    if (this.#loaded !== now) return;
    points.selected = chart.points?.selected ?? null;
    chart.points = points;
    if (maps !== before.maps) {
      chart.select([]);
      chart.zoomBy(0);
    }
    refill(this.frame, "map", () => [
      chart.canvas,
      chart.overlay,
      this.#controls(),
      this.legend,
      this.peek,
    ]);
    this.#paint();
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    return this.sheet.handleKey(event);
  }

  undone() {
    return this.sheet.reload();
  }

  /** @param {boolean} anew */
  #request(anew) {
    this.redrawButton.disabled = true;
    api.call("draw_map", { anew }).catch(complain);
  }

  #controls() {
    const { chart } = this;
    /** @type {[Chart["tool"], Node, string][]} */
    const tools = [
      ["lasso", icon("lasso"), "Lasso"],
      ["move", icon("move"), "Move"],
    ];
    const tool = segmented("Dragging", tools, chart.tool, (chosen) => {
      chart.tool = chosen;
      chart.canvas.classList.toggle("moving", chosen === "move");
      tool.press(chosen);
    });
    /** @type {[Coloring, string][]} */
    const colorings = [
      ["class", "Class"],
      ["doubt", "Doubt"],
    ];
    const coloring = segmented("Color", colorings, this.#coloring, (chosen) => {
      this.#coloring = chosen;
      coloring.press(chosen);
      this.#paint();
    });
    const zoom = h(
      "div",
      "row zoom push",
      iconButton("minus", "Zoom out", () => chart.zoomBy(1 / ZOOM_STEP)),
      iconButton("plus", "Zoom in", () => chart.zoomBy(ZOOM_STEP)),
      iconButton("fit", "Show the whole map", () => chart.zoomBy(0)),
    );
    return h("div", "row controls", tool.element, coloring.element, zoom, this.redrawButton);
  }

  #paint() {
    const { classes } = session.status;
    if (this.chart.points) paintPoints(this.chart.points, this.#coloring, classes);
    fill(this.legend, ...legend(this.#coloring, classes));
    this.chart.redraw();
  }

  /** @param {number[]} rows */
  #showRows(rows) {
    this.count.textContent = rows.length
      ? `${counted(rows.length, "row")} circled`
      : "No rows circled";
    this.count.classList.toggle("spoken", !rows.length);
    const text = "Like rows lie together. Draw around some to read and label them. Scroll to zoom.";
    if (rows.length) this.sheet.show(rows).catch(complain);
    else this.sheet.showInstead(emptyState("lasso", "Circle some rows", text));
    this.#circled = rows;
    this.traits.hidden = this.labels.hidden = !rows.length;
    if (rows.length) Promise.all([this.#countLabels(rows), this.#describe(rows)]).catch(complain);
  }

  /** @param {number[]} rows */
  async #describe(rows) {
    fill(this.traits, h("p", "activity", h("span", "spinner"), "Finding what sets them apart"));
    const isWanted = () => rows === this.#circled && this.element.isConnected;
    const traits = await ask("describe", { tab, rows }, isWanted);
    if (traits) fill(this.traits, ...traitBadges(traits));
  }

  /** @param {number[]} rows */
  async #countLabels(rows) {
    if (!rows.length) return;
    const { labels } = await api.call("tally", { rows });
    const title = h("span", "muted", labels.length ? "Their labels:" : "No labels yet");
    if (rows === this.#circled) fill(this.labels, title, ...countChips(labels.slice(0, TALLIED)));
  }

  /**
   * @param {number | undefined} row
   * @param {number[]} point
   */
  #peekAt(row, [x, y]) {
    clearTimeout(this.#peekTimer);
    if (row === undefined) return fill(this.peek);
    const show = async () => {
      const [card] = await cardsOf([row]);
      if (timer !== this.#peekTimer || !this.chart.canvas.matches(":hover")) return;
      const glimpse = tile(card);
      glimpse.classList.add("peek");
      fill(this.peek, glimpse);
      const { width, height } = this.chart.camera;
      glimpse.style.left = `${x < width / 2 ? x + 16 : x - 16 - glimpse.offsetWidth}px`;
      glimpse.style.top = `${y < height / 2 ? y + 16 : y - 16 - glimpse.offsetHeight}px`;
    };
    const timer = setTimeout(() => show().catch(complain), PEEK_DELAY_MS);
    this.#peekTimer = timer;
  }
}
