/** Labeling one row at a time. The next row appears only once the label is on disk. */

import { fill, h } from "../../shared/dom.js";
import { percent, whole } from "../../shared/format.js";
import { isPlain } from "../../shared/frame.js";
import { complain, messageOf } from "../../shared/server.js";
import { button, emptyState, keycap, segmented } from "../../shared/widgets.js";
import { classNamed, deal, desk, label, undo } from "../desk.js";
import { noteLink } from "../links.js";
import { Picker } from "../picker.js";
import { chip, fullContent, pictureLink } from "../rows.js";
import { chosenRows } from "../sheet.js";
import { ClassSelect } from "../summary.js";
import { choicesFor } from "./choices.js";
import { Side } from "./side.js";

/** @import { Child } from "../../shared/dom.js" */
/** @import { Card, Hand, Status, Way } from "../types.js" */

/** @type {Record<string, {title: string, none: [string, string]}>} */
const WAYS = {
  informative: {
    title: "Most informative",
    none: ["No row is left", "Each is labeled, skipped, or open in another tab."],
  },
  class: {
    title: "More of a class",
    none: ["No row to offer", "Label a row of the class first, or search for one by its words."],
  },
  wrong: {
    title: "Look wrong",
    none: ["No label looks wrong", "Labels that all the others speak against will appear here."],
  },
  audit: { title: "Audit", none: ["No row is left to draw", "Each is labeled or skipped."] },
  chosen: {
    title: "Chosen rows",
    none: ["The chosen rows are done", "Choose more by a search or on the map."],
  },
};
/** Up to this many choices stand in one column. */
const ONE_COLUMN = 4;
/** A screen reader says this many of them after the row. */
const SPOKEN_CHOICES = 3;
/** @type {Record<string, number>} */
const SCROLLS = { ArrowDown: 120, ArrowUp: -120 };

export class LabelView {
  /** @type {Card | undefined} */
  #card;
  /** @type {ReturnType<typeof choicesFor>} */
  #choices = [];
  /** While a request is under way, a key would label a row that nobody has seen yet. */
  #isBusy = false;
  #deals = 0;
  /** @type {number[]} The rows that were skipped since the last label, which undo brings back. */
  #skipped = [];
  suspects = h("span", "badge");

  /** @param {URLSearchParams} wishes */
  constructor(wishes) {
    const wanted = wishes.get("way") ?? "";
    this.way = /** @type {Way} */ (Object.hasOwn(WAYS, wanted) ? wanted : "informative");
    /** @type {[Way, string, Child][]} */
    const ways = Object.entries(WAYS).map(([way, { title }]) => [
      /** @type {Way} */ (way),
      title,
      way === "wrong" && this.suspects,
    ]);
    const offered = ways.filter(([way]) => way !== "chosen" || this.way === way);
    this.ways = segmented("Which rows", offered, this.way, (way) => this.#turnTo(way));
    this.wanted = new ClassSelect(wishes.get("name"), () => this.#turnTo("class", false));
    this.subject = h("section", { class: "card subject", tabindex: -1, "aria-label": "Row" });
    this.subject.ariaLive = "polite";
    this.choices = h("div", { class: "choices", role: "group", "aria-label": "Classes" });
    this.picker = new Picker(
      "",
      (name) => this.#give(name),
      () => this.subject.focus(),
    );
    this.skipButton = button("", () => this.#skip(), "Skip", keycap("→"));
    this.undoButton = button("", () => this.undo(), keycap("←"), "Undo");
    this.side = new Side();
    const top = h("div", "row", this.ways.element, this.wanted.element);
    const answer = h("div", "answer", this.picker.element, this.undoButton, this.skipButton);
    const bench = h("div", "bench", top, this.subject, this.choices, answer);
    this.element = h("div", "view labeling", bench, this.side.element);
    fill(this.subject, emptyState("spinner", "Finding a row"));
    this.#turnTo(this.way);
  }

  /** @param {Status} status */
  update(status) {
    this.side.show(status, this.way, this.wanted.value);
    this.suspects.textContent = whole(status.suspects);
    this.suspects.hidden = !status.suspects;
    this.wanted.update();
    this.wanted.element.hidden = this.way !== "class" || !status.classes.length;
    this.picker.input.placeholder = status.classes.length
      ? "Type a class, or a new one"
      : "Type a name for this row’s class, then Enter";
    // A key must not bring back a class that someone has just renamed.
    const isOutdated = this.#choices.some(({ name }) => !classNamed(name));
    if (!this.#isBusy && (!this.#card || isOutdated)) this.#next({ first: this.#card?.row });
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    const choice = this.#choices.find(({ key }) => key === event.key);
    const isSlip = /^\d$/.test(event.key) && this.#choices.some(({ key, name }) => key !== name);
    if (!isPlain(event)) return false;
    if (event.repeat && (choice || event.key === "ArrowRight")) return true;
    if (choice) this.#give(choice.name);
    else if (event.key === "ArrowRight") this.#skip();
    else if (event.key === "ArrowLeft") this.undo();
    else if (event.key in SCROLLS)
      this.subject.querySelector(".content")?.scrollBy(0, SCROLLS[event.key]);
    else if (!isSlip) return this.picker.begin(event);
    return true;
  }

  undo() {
    if (this.#isBusy) return;
    if (this.#skipped.length) this.#next({ first: this.#skipped.pop() });
    else undo();
  }

  /** @param {number[]} rows */
  undone(rows) {
    return this.#next(rows.length === 1 ? { first: rows[0] } : {});
  }

  /**
   * @param {Way} way
   * @param {boolean} takesFocus Not from the list of classes, in which the arrow keys are at work.
   */
  async #turnTo(way, takesFocus = true) {
    this.way = way;
    this.#skipped = [];
    this.ways.press(way);
    noteLink("label", { way, name: way === "class" ? this.wanted.value : null });
    const dealing = this.#next();
    this.update(desk.status);
    await dealing;
    if (takesFocus && document.activeElement !== this.picker.input) this.subject.focus();
  }

  /** @param {string} name */
  async #give(name) {
    if (!this.#card || this.#isBusy) return;
    this.#isBusy = true;
    this.#skipped = [];
    if (await label([this.#card], name, this.way)) await this.#next();
    this.#isBusy = false;
  }

  #skip() {
    if (!this.#card || this.#isBusy) return;
    this.#skipped.push(this.#card.row);
    this.#next({ skipped: [this.#card.row] });
  }

  /** @param {{skipped?: number[], first?: number}} wishes */
  async #next(wishes = {}) {
    const turn = ++this.#deals;
    const rows = this.way === "chosen" ? chosenRows() : [];
    this.#isBusy = true;
    try {
      const hand = await deal(this.way, { name: this.wanted.value, rows, ...wishes });
      if (turn === this.#deals) this.#show(hand);
    } catch (error) {
      complain(error);
      this.#show({ cards: [], upcoming: [], isWaiting: false }, messageOf(error));
    }
    if (turn === this.#deals) this.#isBusy = false;
  }

  /** @param {Hand} hand */
  #show({ cards: [card], upcoming, isWaiting }, problem = "") {
    const hadFocus = this.choices.contains(document.activeElement);
    const classes = desk.status.classes.map(({ name }) => name);
    const recent = desk.changes.flatMap(({ name }) => name ?? []).reverse();
    this.#card = card;
    this.#choices = card ? choicesFor(card, classes, recent) : [];
    this.picker.favorites = card?.guesses.map(([name]) => name) ?? [];
    this.undoButton.disabled = !desk.changes.length && !this.#skipped.length;
    this.picker.input.disabled = this.skipButton.disabled = !card;
    const count = this.#choices.length;
    this.choices.style.setProperty(
      "--rows",
      `${count > ONE_COLUMN ? Math.ceil(count / 2) : count}`,
    );
    fill(this.choices, ...this.#choices.map((choice) => this.#choiceButton(choice)));
    if (hadFocus) this.subject.focus();
    if (card) {
      const keys = this.#choices.slice(0, SPOKEN_CHOICES).map(({ key, name }) => `${key}: ${name}`);
      fill(
        this.subject,
        heading(card, this.way),
        fullContent(card),
        h("p", "spoken", keys.join(". ")),
      );
      if (card.hasPicture) for (const row of upcoming) h("img", { src: pictureLink(row, "large") });
    } else {
      const state = problem
        ? emptyState("alert", "The next row did not come", problem)
        : isWaiting
          ? emptyState("spinner", "The model is looking", "The other ways are open meanwhile.")
          : emptyState("check", ...WAYS[this.way].none);
      if (state.textContent !== this.subject.textContent) fill(this.subject, state);
    }
    this.subject.dataset.row = String(card?.row ?? "");
  }

  /** @param {ReturnType<typeof choicesFor>[number]} choice */
  #choiceButton({ key, name, odds }) {
    const style = { "--odds": `${100 * (odds ?? 0)}%` };
    const onclick = () => this.#give(name);
    return h(
      "button",
      { class: "choice", type: "button", "aria-keyshortcuts": key, style, onclick },
      keycap(key),
      chip(name),
      name === this.#card?.label && h("span", "badge", "keep"),
      odds !== undefined && h("span", "muted small number push", percent(odds)),
    );
  }
}

/**
 * @param {Card} card
 * @param {Way} way
 */
function heading(card, way) {
  const doubt = way === "wrong" && h("span", "muted", "but the other labels speak against it");
  return h(
    "div",
    "row small",
    h("h2", "eyebrow", `Row ${card.number}`),
    card.isAudit && h("span", "badge push", "Audit: drawn at random, and the guess is hidden"),
    card.label !== null &&
      h("span", "row push", h("span", "muted", "Labeled"), chip(card.label), doubt),
  );
}
