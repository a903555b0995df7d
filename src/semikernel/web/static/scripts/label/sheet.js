/** Rows that were searched for, circled or labeled before, to be looked at and labeled together. */

import { fill, h } from "../shared/dom.js";
import { counted, whole } from "../shared/format.js";
import { memorize, recall } from "../shared/memory.js";
import { complain } from "../shared/server.js";
import { button } from "../shared/widgets.js";
import { askToLabelAll } from "./dialogs.js";
import { linkTo } from "./links.js";
import { Picker } from "./picker.js";
import { answer, cardsOf, label, labelAll } from "./session.js";
import { Tiles } from "./tiles.js";

/** @import { Card, Hits } from "./messages.js" */
/** @import { Choice } from "./session.js" */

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
  location.hash = linkTo("label", { strategy: "chosen" });
}

/** A label replaces another only on rows that were selected as labeled ones, or one by one. */
export class Sheet {
  /** @type {number[]} */
  #rows = [];
  /** @type {string[]} */
  #words = [];
  /** @type {string[]} */
  #columns = [];
  /** @type {Hits} */
  #hits = { rows: [] };
  #shown = 0;
  #loads = 0;

  /** @param {{isReview?: boolean, onChange?: () => unknown}} options */
  constructor({ isReview = false, onChange = () => this.reload() } = {}) {
    this.onChange = onChange;
    this.tiles = new Tiles("Rows", () => this.#showSelection());
    this.tiles.takesLabeled = isReview;
    const apply = (/** @type {Choice | null} */ choice) => answer(() => this.#label(choice));
    this.picker = new Picker("", apply, () => this.tiles.focus());
    this.selectors = [false, true].map((areLabeled) => ({
      areLabeled,
      element: button("", () => this.#toggle(this.#cardsThat(areLabeled))),
    }));
    this.clearButton = button("quiet", () => apply(null), "Remove label");
    this.moreButton = button("more", () => this.#load(this.#shown + PAGE).catch(complain));
    this.allButton = button("push", () => answer(() => this.#labelAll()));
    this.actions = h(
      "div",
      "actions",
      ...this.selectors.map(({ element }) => element),
      this.picker.element,
      this.clearButton,
      !isReview && this.allButton,
      !isReview && button("", () => labelOneByOne(this.#rows), "Label one by one"),
    );
    this.element = h("div", "sheet");
  }

  /**
   * @param {number[]} rows
   * @param {{query: string, total: number, words: string[], columns: string[]}} [search] That has found them.
   */
  show(rows, search) {
    [this.#rows, this.#words, this.#columns] = [rows, search?.words ?? [], search?.columns ?? []];
    this.#hits = search ? { query: search.query } : { rows };
    this.allButton.textContent = `Label all ${whole(search?.total ?? rows.length)}…`;
    this.tiles.select([]);
    return this.#load(PAGE);
  }

  /** Show the same number of rows, as they are now. */
  reload(rows = this.#rows) {
    this.#rows = rows;
    return this.#load(Math.max(this.#shown, PAGE));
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
    const cards = await cardsOf(this.#rows.slice(0, count), this.#columns);
    if (load !== this.#loads) return;
    this.#shown = cards.length;
    if (!this.element.contains(this.actions)) {
      fill(this.element, this.tiles.element, this.moreButton, this.actions);
    }
    this.tiles.show(cards, this.#words);
    this.moreButton.hidden = this.#shown === this.#rows.length;
    this.moreButton.textContent = `Show more of the other ${whole(this.#rows.length - this.#shown)}`;
  }

  /** @param {boolean} areLabeled */
  #cardsThat(areLabeled) {
    return this.tiles.cards.filter((card) => (card.label !== null) === areLabeled);
  }

  /** @param {Card[]} cards */
  #toggle(cards) {
    const { selected } = this.tiles;
    const others = selected.filter((card) => !cards.includes(card));
    const areSelected = others.length + cards.length === selected.length;
    this.tiles.select(areSelected ? others : [...others, ...cards]);
    this.tiles.focus();
  }

  #showSelection() {
    const { selected } = this.tiles;
    for (const { areLabeled, element } of this.selectors) {
      const cards = this.#cardsThat(areLabeled);
      const verb = cards.every((card) => selected.includes(card)) ? "Deselect" : "Select";
      element.textContent = `${verb} ${cards.length} ${areLabeled ? "labeled" : "unlabeled"}`;
      element.hidden = !cards.length;
    }
    const labeled = selected.filter((card) => card.label !== null).length;
    const replacing = labeled ? `, replacing ${counted(labeled, "label")},` : "";
    if (!selected.length) this.picker.clear();
    this.picker.input.disabled = !selected.length;
    this.picker.input.placeholder = selected.length
      ? `Label ${counted(selected.length, "row")}${replacing} as…`
      : "Select rows to label them";
    this.picker.favorites = selected.flatMap((card) => card.guesses[0]?.[0] ?? []);
    this.clearButton.hidden = !labeled;
  }

  /** @param {Choice | null} choice */
  async #label(choice) {
    const cards = this.tiles.selected.filter((card) => choice !== null || card.label !== null);
    if (!cards.length || !(await label(cards, choice))) return;
    this.tiles.select([]);
    await this.onChange();
  }

  async #labelAll() {
    const decision = await askToLabelAll(this.#hits);
    if (!decision) return;
    await labelAll(this.#hits, decision.choice, decision.replaced);
    this.tiles.select([]);
    await this.onChange();
  }
}
