/** Rows that were searched for, circled or labeled before, to be looked at and labeled together. */

import { fill, h } from "../shared/dom.js";
import { counted, whole } from "../shared/format.js";
import { memorize, recall } from "../shared/memory.js";
import { complain } from "../shared/server.js";
import { button } from "../shared/widgets.js";
import { cardsOf, label } from "./desk.js";
import { linkTo } from "./links.js";
import { Picker } from "./picker.js";
import { Tiles } from "./tiles.js";

const PAGE = 24;
/** Nobody labels more than this one by one, and the rows go along with each request. */
const MAX_CHOSEN = 3000;
const chosenKey = `chosen ${location.pathname}`;

/** @returns {number[]} The rows that were last taken to be labeled one by one. */
export function chosenRows() {
  return recall(chosenKey, []);
}

/** @param {number[]} rows */
export function labelOneByOne(rows) {
  memorize(chosenKey, rows.slice(0, MAX_CHOSEN));
  location.hash = linkTo("label", { way: "chosen" });
}

/** Only rows on the screen can be selected, so that no label is given unseen. */
export class Sheet {
  /** @type {number[]} */
  #rows = [];
  /** @type {string[]} */
  #words = [];
  #shown = 0;
  #loads = 0;

  /** @param {{offersOneByOne?: boolean, onChange?: () => unknown}} options */
  constructor({ offersOneByOne = true, onChange = () => this.reload() } = {}) {
    this.onChange = onChange;
    this.tiles = new Tiles("Rows", () => this.#showSelection());
    const apply = (/** @type {string | null} */ name) => this.#label(name).catch(complain);
    this.picker = new Picker("", apply, () => this.tiles.focus());
    this.allButton = button("", () => {
      this.tiles.select(this.tiles.unselected.length ? this.tiles.cards : []);
      this.tiles.focus();
    });
    this.clearButton = button("quiet", () => apply(null), "Remove label");
    this.moreButton = button("more", () => this.#load(this.#shown + PAGE).catch(complain));
    const oneByOne =
      offersOneByOne && button("push", () => labelOneByOne(this.#rows), "Label one by one");
    this.actions = h(
      "div",
      "actions",
      this.allButton,
      this.picker.element,
      this.clearButton,
      oneByOne,
    );
    this.element = h("div", "sheet");
  }

  /**
   * @param {number[]} rows
   * @param {string[]} words To be highlighted.
   */
  async show(rows, words = [], count = PAGE) {
    [this.#rows, this.#words] = [rows, words];
    await this.#load(count);
  }

  /** Show the same number of rows, as they are now. */
  reload(rows = this.#rows) {
    return this.show(rows, this.#words, Math.max(this.#shown, PAGE));
  }

  /** @param {HTMLElement} state What to show in place of rows. */
  showInstead(state) {
    this.#loads++;
    this.#rows = [];
    this.tiles.show([]);
    fill(this.element, state);
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    return this.picker.begin(event);
  }

  /** @param {number} count */
  async #load(count) {
    if (!this.#rows.length) return;
    const load = ++this.#loads;
    const cards = await cardsOf(this.#rows.slice(0, count));
    if (load !== this.#loads) return;
    this.#shown = cards.length;
    if (!this.element.contains(this.actions)) {
      fill(this.element, this.tiles.element, this.moreButton, this.actions);
    }
    this.tiles.show(cards, this.#words);
    this.moreButton.hidden = this.#shown === this.#rows.length;
    this.moreButton.textContent = `Show more of the other ${whole(this.#rows.length - this.#shown)}`;
  }

  #showSelection() {
    const { selected, unselected, cards } = this.tiles;
    this.allButton.textContent = unselected.length ? `Select all ${cards.length}` : "Select none";
    this.picker.input.disabled = !selected.length;
    this.picker.input.placeholder = selected.length
      ? `Label ${counted(selected.length, "row")} as…`
      : "Select rows to label them";
    this.picker.favorites = selected.flatMap((card) => card.guesses[0]?.[0] ?? []);
    this.clearButton.hidden = selected.every((card) => card.label === null);
  }

  /** @param {string | null} name */
  async #label(name) {
    if (!(await label(this.tiles.selected, name, "chosen"))) return;
    this.tiles.select([]);
    await this.onChange();
  }
}
