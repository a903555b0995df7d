/** Many rows that the model puts in one class: mark those that do not belong, confirm the rest. */

import { fill, h } from "../../shared/dom.js";
import { counted } from "../../shared/format.js";
import { main } from "../../shared/frame.js";
import { complain } from "../../shared/server.js";
import { button, emptyState, keycap } from "../../shared/widgets.js";
import { deal, desk, label } from "../desk.js";
import { linkTo, noteLink } from "../links.js";
import { Picker } from "../picker.js";
import { ClassSelect } from "../summary.js";
import { Tiles } from "../tiles.js";

/** @import { Card } from "../types.js" */

export class GridView {
  #isBusy = false;
  /** The class of the rows on the screen, which the list may be ahead of. */
  #name = "";
  #deals = 0;

  /** @param {URLSearchParams} wishes */
  constructor(wishes) {
    this.wanted = new ClassSelect(wishes.get("name"), () => this.#next());
    this.tiles = new Tiles("Rows. Select those that do not belong.", () => this.#showSelection());
    this.picker = new Picker(
      "",
      (name) => this.#correct(name),
      () => this.tiles.focus(),
    );
    this.confirmText = h("span", "clip");
    this.confirmButton = button("primary", () => this.#confirm(), this.confirmText, keycap("↵"));
    const skip = button("push", () => this.#next(this.tiles.cards), "Skip these");
    this.actions = h("div", "actions", this.picker.element, skip, this.confirmButton);
    this.sheet = h("div", "sheet sieve", emptyState("spinner", "Gathering rows"));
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
  }

  update() {
    this.wanted.update();
    this.top.hidden = desk.status.classes.length < 2;
    if (!this.tiles.cards.length && !this.#isBusy) this.#next();
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.key !== "Enter" || target.matches("button, a")) return this.picker.begin(event);
    if (!event.repeat) this.#confirm();
    return true;
  }

  undone() {
    return this.#next();
  }

  #nextClass() {
    const list = this.wanted.element;
    list.selectedIndex = (list.selectedIndex + 1) % list.length;
    return this.#next().then(() => this.tiles.focus(0));
  }

  async #confirm() {
    const { unselected, selected } = this.tiles;
    if (await this.#save(unselected, this.#name, selected)) await this.#next();
    this.tiles.focus(0);
  }

  /** @param {string} name */
  async #correct(name) {
    const { unselected, selected } = this.tiles;
    if (!(await this.#save(selected, name))) return;
    if (unselected.length) this.tiles.show(unselected);
    else await this.#next();
  }

  /**
   * @param {Card[]} cards
   * @param {string} name
   * @param {Card[]} rejected
   */
  async #save(cards, name, rejected = []) {
    if (this.#isBusy || !cards.length) return false;
    this.#isBusy = true;
    const isSaved = await label(cards, name, "grid", rejected);
    this.#isBusy = false;
    return isSaved;
  }

  /** @param {Card[]} passed Rows that are left without a label. */
  async #next(passed = []) {
    const [turn, name] = [++this.#deals, this.wanted.value];
    const skipped = passed.map((card) => card.row);
    this.#isBusy = true;
    noteLink("grid", { name });
    const hand = await deal("grid", { name, skipped }).catch(complain);
    if (turn !== this.#deals) return;
    this.#isBusy = false;
    this.#name = name ?? "";
    this.tiles.show(hand?.cards ?? []);
    if (!hand?.cards.length) {
      const state = nothingToShow(name, hand?.isWaiting);
      if (state.textContent !== this.sheet.textContent) fill(this.sheet, state);
    } else if (!this.sheet.contains(this.actions))
      fill(this.sheet, this.tiles.element, this.actions);
    this.#fit();
  }

  /** Thin out the rows until all are in sight, since one key confirms them all. */
  #fit() {
    while (main.scrollHeight > main.clientHeight && this.tiles.cards.length > this.tiles.columns) {
      const { cards, columns } = this.tiles;
      const kept = columns * (Math.ceil(cards.length / columns) - 1);
      const step = cards.length / kept;
      this.tiles.show(Array.from({ length: kept }, (_, place) => cards[Math.floor(place * step)]));
    }
  }

  #showSelection() {
    const { selected, unselected } = this.tiles;
    const which = selected.length ? "the other" : "all";
    this.confirmText.textContent = `Confirm ${which} ${unselected.length} as ${this.#name}`;
    this.confirmButton.disabled = !unselected.length;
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
  if (desk.status.classes.length < 2) {
    const text =
      "Once two classes have a label, the model sorts the other rows for you to confirm.";
    const start = h("a", { class: "button primary", href: linkTo("label") }, "Label rows");
    return emptyState("grid", "The grid needs two classes", text, start);
  }
  if (isWaiting) return emptyState("spinner", "The model is sorting the rows");
  return emptyState("check", `No more rows look like ${name}`, "Choose another class above.");
}
