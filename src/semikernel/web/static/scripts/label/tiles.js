/** Tiles of rows, of which some are selected: by clicks, or by the arrow keys and the space bar. */

import { fill, h } from "../shared/dom.js";
import { isShortcut } from "../shared/frame.js";
import { openRow } from "./details.js";
import { tile } from "./rows.js";

/** @import { Card } from "./messages.js" */

export class Tiles {
  /** @type {Card[]} */
  cards = [];
  /** @type {Set<number>} */
  #selected = new Set();
  #current = 0;
  /** @type {string[]} */
  #words = [];
  /** Whether selecting all takes in the rows that have a label, and so may replace that. */
  takesLabeled = false;

  /**
   * @param {string} label What selecting means.
   * @param {() => unknown} onSelect
   */
  constructor(label, onSelect) {
    this.onSelect = onSelect;
    this.element = h("div", {
      class: "tiles",
      role: "listbox",
      "aria-label": label,
      "aria-multiselectable": true,
      onkeydown: (/** @type {KeyboardEvent} */ event) => this.#steer(event),
    });
  }

  get selected() {
    return this.cards.filter((card) => this.#selected.has(card.row));
  }

  get columns() {
    return getComputedStyle(this.element).gridTemplateColumns.split(" ").length;
  }

  get unselected() {
    return this.cards.filter((card) => !this.#selected.has(card.row));
  }

  /**
   * @param {Card[]} cards
   * @param {string[]} words To be highlighted.
   */
  show(cards, words = []) {
    const hadFocus = this.element.contains(document.activeElement);
    [this.cards, this.#words] = [cards, words];
    const tiles = cards.map((card, place) => {
      const element = tile(card, words);
      element.role = "option";
      element.addEventListener("click", (event) => {
        const isOpener = /** @type {Element} */ (event.target).closest(".open");
        if (isOpener) this.#open(place);
        else this.#click(place, event.shiftKey);
      });
      return element;
    });
    fill(this.element, ...tiles);
    this.#current = Math.max(Math.min(this.#current, cards.length - 1), 0);
    this.select(this.selected);
    if (hadFocus) this.focus();
  }

  /** @param {Card[]} cards */
  select(cards) {
    this.#selected = new Set(cards.map((card) => card.row));
    for (const [place, element] of this.#tiles.entries()) {
      element.ariaSelected = String(this.#selected.has(this.cards[place].row));
      element.tabIndex = place === this.#current ? 0 : -1;
    }
    this.onSelect();
  }

  focus(place = this.#current) {
    if (!this.#tiles[place]) return;
    this.#tiles[this.#current].tabIndex = -1;
    this.#current = place;
    this.#tiles[place].tabIndex = 0;
    this.#tiles[place].focus();
  }

  /** @param {number} place */
  #open(place) {
    this.focus(place);
    openRow(this.cards[place], this.#words);
  }

  get #tiles() {
    return /** @type {HTMLElement[]} */ ([...this.element.children]);
  }

  /**
   * @param {number} place
   * @param {boolean} isRange Whether to take in all tiles from the last one that was touched.
   */
  #click(place, isRange) {
    const from = isRange ? this.#current : place;
    const touched = this.cards.slice(Math.min(from, place), Math.max(from, place) + 1);
    const others = this.selected.filter((card) => !touched.includes(card));
    const wasSelected = this.#selected.has(this.cards[place].row);
    this.focus(place);
    this.select(wasSelected ? others : [...others, ...touched]);
  }

  /** @param {KeyboardEvent} event */
  #steer(event) {
    const { columns } = this;
    /** @type {Record<string, number>} */
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
    if (event.key in steps) this.focus(this.#current + steps[event.key]);
    else if (event.key === " ") this.#click(this.#current, false);
    else if (event.key === "Enter" && event.shiftKey) this.#open(this.#current);
    else if (isShortcut(event, "a"))
      this.select(this.cards.filter((card) => this.takesLabeled || card.label === null));
    else if (event.key === "Escape") this.select([]);
    else return;
    event.preventDefault();
  }
}
