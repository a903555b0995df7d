/** Many rows that the model puts in one class: mark those that do not belong, confirm the rest. */

import { fill, h } from "../../shared/dom.js";
import { counted } from "../../shared/format.js";
import { main } from "../../shared/frame.js";
import { complain } from "../../shared/server.js";
import { button, emptyState, keycap } from "../../shared/widgets.js";
import { Glance } from "../glance.js";
import { linkTo, noteLink } from "../links.js";
import { Picker } from "../picker.js";
import { answer, label, noteSkip, sample, session } from "../session.js";
import { ClassSelect } from "../summary.js";
import { Tiles } from "../tiles.js";

/** @import { Card, SampleRequest } from "../messages.js" */
/** @import { Choice, Screen, Step } from "../session.js" */

/** Nobody looks over a grid in less time than this. */
const GLANCE_MS = 600;

export class GridView {
  #isSampling = false;
  /** @type {Card[]} The rows that were shown at first, of which those that still fit are shown. */
  #sampled = [];
  /** The class of the rows on the screen, which the list may be ahead of. */
  #name = "";
  #samples = 0;

  /** @param {URLSearchParams} params */
  constructor(params) {
    this.wanted = new ClassSelect(
      "grid",
      params.get("name"),
      (classes) => classes[0],
      (takesFocus) => this.#next().then(() => takesFocus && this.tiles.focus(0)),
    );
    this.tiles = new Tiles("Rows. Select those that do not belong.", () => this.#showSelection());
    this.glance = new Glance(this.tiles.element, GLANCE_MS);
    this.picker = new Picker(
      "",
      (choice) => answer(() => this.#correct(choice)),
      () => this.tiles.focus(),
    );
    this.confirmText = h("span", "clip");
    this.confirmButton = button("primary", () => this.#confirm(), this.confirmText, keycap("↵"));
    const skip = button("push", () => this.#skip(), "Skip these");
    this.actions = h("div", "actions", this.picker.element, skip, this.confirmButton);
    this.sheet = h("div", "sheet confirming", emptyState("spinner", "Gathering rows"));
    this.top = h(
      "div",
      "row",
      h("h2", {}, "The model says these are"),
      this.wanted.element,
      button("quiet", () => this.#nextClass(), "Next class"),
      h("p", "muted small push", "Mark those that are not. The least sure come last."),
    );
    this.element = h("div", "view", this.top, this.sheet);
    this.#next().then(() => this.tiles.focus(0));
    const resizes = new ResizeObserver(() =>
      this.element.isConnected ? this.#fit() : resizes.disconnect(),
    );
    resizes.observe(main, { box: "border-box" });
  }

  update() {
    const isOutdated = this.wanted.update();
    this.top.hidden = session.status.classes.length < 2;
    if (isOutdated || (!this.#sampled.length && !this.#isSampling)) this.#next();
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.key !== "Enter" || target.matches("button, a")) return this.picker.begin(event);
    if (!event.repeat) this.#confirm();
    return true;
  }

  /** @param {Step} step */
  async undone({ screen }) {
    if (screen?.strategy !== "grid") return;
    this.wanted.choose(screen.name);
    await this.#next(this.wanted.value === screen.name ? { first: screen.rows } : {});
    this.tiles.select(this.tiles.cards.filter(({ row }) => screen.marked?.includes(row)));
    this.tiles.focus(0);
  }

  /** @returns {Screen} */
  get #screen() {
    const { cards, selected } = this.tiles;
    const [rows, marked] = [cards, selected].map((some) => some.map((card) => card.row));
    return { strategy: "grid", name: this.#name, rows, marked };
  }

  #nextClass() {
    const { options, selectedIndex } = this.wanted.element;
    this.wanted.choose(options[(selectedIndex + 1) % options.length].value);
    return this.#next().then(() => this.tiles.focus(0));
  }

  #confirm() {
    const { cards, unselected, selected } = this.tiles;
    if (!this.glance.isTaken || !cards.length) return;
    answer(async () => {
      if (await label(unselected, { name: this.#name }, this.#screen, selected)) await this.#next();
      this.tiles.focus(0);
    });
  }

  #skip() {
    if (!this.glance.isTaken) return;
    answer(async () => {
      noteSkip(this.tiles.cards, this.#screen);
      await this.#next({ skipped: this.#screen.rows });
      this.tiles.focus(0);
    });
  }

  /** @param {Choice} choice */
  async #correct(choice) {
    const { unselected, selected } = this.tiles;
    if (!selected.length || !(await label(selected, choice, this.#screen))) return;
    if (!unselected.length) return this.#next();
    this.#sampled = this.#sampled.filter((card) => !selected.includes(card));
    this.#fit();
    this.glance.start(); // the Enter that ended the name must not also confirm the rest
  }

  /** @param {Pick<SampleRequest, "skipped" | "first">} options */
  async #next(options = {}) {
    if (this.#samples && !this.element.isConnected) return; // another view has been opened since
    const [turn, name] = [++this.#samples, this.wanted.value];
    this.wanted.choose(name);
    this.#isSampling = true;
    this.glance.cancel();
    noteLink("grid", { name });
    const reply = await sample({ strategy: "grid", name, ...options }).catch(complain);
    if (turn !== this.#samples || !this.element.isConnected) return;
    this.#isSampling = false;
    this.#name = name ?? "";
    this.#sampled = reply?.cards ?? [];
    this.tiles.select([]);
    if (!reply?.cards.length) {
      const state = nothingToShow(name, reply?.isWaiting);
      if (state.textContent !== this.sheet.textContent) fill(this.sheet, state);
    } else if (!this.sheet.contains(this.actions))
      fill(this.sheet, this.tiles.element, this.actions);
    this.#fit();
    this.#sampled = this.tiles.cards; // a turned screen must not bring in rows that nobody has checked
    this.glance.start();
  }

  /** Thin out the rows until all are in sight, since one key confirms them all. Marked ones stay. */
  #fit() {
    const { tiles } = this;
    const marked = tiles.selected;
    const others = this.#sampled.filter((card) => !marked.includes(card));
    tiles.show(this.#sampled);
    let count = others.length;
    while (main.scrollHeight > main.clientHeight && count > 1) {
      const lines = Math.ceil(tiles.cards.length / tiles.columns);
      if (lines < 2) break;
      count = Math.max(tiles.columns * (lines - 1) - marked.length, 1);
      const kept = Array.from(
        { length: count },
        (_, place) => others[Math.floor((place * others.length) / count)],
      );
      tiles.show(this.#sampled.filter((card) => kept.includes(card) || marked.includes(card)));
    }
  }

  #showSelection() {
    const { selected, unselected } = this.tiles;
    const which = selected.length ? "the other" : "all";
    this.confirmText.textContent = unselected.length
      ? `Confirm ${which} ${unselected.length} as ${this.#name}`
      : `None of these is ${this.#name}`;
    if (!selected.length) this.picker.clear();
    this.picker.input.disabled = !selected.length;
    this.picker.input.placeholder = selected.length
      ? `Label the ${counted(selected.length, "marked row")} as…`
      : "Mark rows to correct them";
    this.picker.favorites = selected.flatMap((card) => card.guesses[1]?.[0] ?? []);
  }
}

/**
 * @param {string | null} name
 * @param {boolean | undefined} isWaiting Undefined if the request failed.
 */
function nothingToShow(name, isWaiting) {
  if (isWaiting === undefined) return emptyState("alert", "The rows did not come");
  if (session.status.classes.length < 2) {
    const text =
      "Once two classes have a label, the model sorts the other rows for you to confirm.";
    const start = h("a", { class: "button primary", href: linkTo("label") }, "Label rows");
    return emptyState("grid", "The grid needs two classes", text, start);
  }
  if (isWaiting) return emptyState("spinner", "The model is sorting the rows");
  return emptyState("check", `No more rows look like ${name}`, "Choose another class above.");
}
