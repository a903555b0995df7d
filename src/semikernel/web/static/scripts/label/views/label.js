/** Labeling one row at a time. The next row appears only once the label is on disk. */

import { fill, h, refill } from "../../shared/dom.js";
import { percent, whole } from "../../shared/format.js";
import { digitOf, isPlain } from "../../shared/frame.js";
import { complain, messageOf } from "../../shared/server.js";
import { button, emptyState, keycap, segmented } from "../../shared/widgets.js";
import { answer, classNamed, deal, desk, label, noteSkip, undo } from "../desk.js";
import { openRow } from "../details.js";
import { Glance } from "../glance.js";
import { noteLink } from "../links.js";
import { Picker } from "../picker.js";
import { chip, fullContent, pictureLink } from "../rows.js";
import { chosenRows } from "../sheet.js";
import { ClassSelect } from "../summary.js";
import { AuditPanel } from "./audit.js";
import { auditCount, heading, leftInWords } from "./captions.js";
import { choicesFor } from "./choices.js";
import { Side } from "./side.js";

/** @import { Card, Choice, Hand, LabelClass, Screen, Status, Step, Way } from "../types.js" */

/** @type {Record<string, {title: string, none?: [string, string]}>} */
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
  audit: { title: "Audit" },
  queue: {
    title: "Label again",
    none: [
      "No row waits for a new label",
      "Split or retire a class in Review, and its rows come here.",
    ],
  },
  chosen: {
    title: "Chosen rows",
    none: ["The chosen rows are done", "Choose more by a search or on the map."],
  },
};
/** Nobody reads a row and answers in less time than this. */
const GLANCE_MS = 300;
/** The key for "not this class", unless a class has it. */
const NOT_KEY = "0";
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
  #isDealing = false;
  #deals = 0;
  /** @type {Partial<Record<Way, HTMLElement>>} How many rows wait in a way. */
  badges = { wrong: h("span", "badge"), queue: h("span", "badge") };
  note = h("div", "note small");
  audit = new AuditPanel();

  /** @param {URLSearchParams} wishes */
  constructor(wishes) {
    const wanted = wishes.get("way") ?? "";
    this.way = /** @type {Way} */ (Object.hasOwn(WAYS, wanted) ? wanted : "informative");
    const ways = /** @type {Way[]} */ (Object.keys(WAYS));
    /** @type {[Way, string, HTMLElement | undefined][]} */
    const options = ways.map((way) => [way, WAYS[way].title, this.badges[way]]);
    this.ways = segmented("Which rows", options, this.way, (way) => this.#turnTo(way));
    this.wanted = new ClassSelect("class", wishes.get("name"), rarest, (takesFocus) =>
      this.#turnTo("class", takesFocus),
    );
    this.subject = h("section", { class: "card subject", tabindex: -1, "aria-label": "Row" });
    this.subject.ariaLive = "polite";
    this.glance = new Glance(this.subject, GLANCE_MS);
    this.choices = h("div", { class: "choices", role: "group", "aria-label": "Classes" });
    this.picker = new Picker(
      "",
      (choice) => this.#give(choice),
      () => this.subject.focus(),
    );
    this.skipButton = button("", () => this.#skip(), "Skip", keycap("→"));
    this.undoButton = button("", () => undo(), keycap("←"), "Undo");
    this.notButton = button("", () => this.#reject());
    this.side = new Side();
    const top = h("div", "row", this.ways.element, this.wanted.element);
    const buttons = [this.notButton, this.undoButton, this.skipButton];
    const foot = h("div", "answer", this.picker.element, ...buttons);
    const bench = h("div", "bench", top, this.note, this.subject, this.choices, foot);
    this.element = h("div", "view labeling", bench, this.side.element);
    fill(this.subject, emptyState("spinner", "Finding a row"));
    this.#turnTo(this.way);
  }

  /** @param {Status} status */
  update(status) {
    const isClassGone = this.wanted.update() && this.way === "class";
    // A key must not bring back a class that someone has just renamed.
    const isOutdated = this.#choices.some(({ name }) => !classNamed(name));
    if (isClassGone) this.#turnTo("class", false);
    else if (!this.#isDealing && (!this.#card || isOutdated))
      this.#next({ first: this.#screen.rows });
    this.#showStatus(status);
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    if (!isPlain(event)) return false;
    const digit = digitOf(event);
    const choice = this.#choices.find(({ key }) => key === digit);
    const isNot = digit === this.#notKey && digit !== undefined;
    // A digit without a class is a slip, unless it begins a name: "7" among digits, or AZERTY's "é".
    const isSlip =
      digit && !/\p{L}/u.test(event.key) && this.#choices.some(({ key, name }) => key !== name);
    if (event.repeat && (choice || isNot || ["ArrowLeft", "ArrowRight"].includes(event.key)))
      return true;
    if (choice) this.#give({ name: choice.name });
    else if (isNot) this.#reject();
    else if (event.key === "ArrowRight") this.#skip();
    else if (event.key === "ArrowLeft") undo();
    else if (event.key === "Enter" && event.shiftKey && this.#card && !this.#card.isAudit)
      openRow(this.#card);
    else if (event.key in SCROLLS)
      this.subject.querySelector(".content")?.scrollBy(0, SCROLLS[event.key]);
    else if (!isSlip) return this.picker.begin(event);
    return true;
  }

  /** @param {Step} step Its row comes back, in the way in which it was shown. */
  undone({ screen }) {
    if (!screen || !(screen.way in WAYS)) return this.#next({ first: this.#screen.rows });
    this.wanted.choose(screen.name);
    return this.#turnTo(screen.way, true, screen.rows);
  }

  /** @returns {Screen} */
  get #screen() {
    const name = this.way === "class" ? this.wanted.value : null;
    return { way: this.way, name, rows: this.#card ? [this.#card.row] : [] };
  }

  get #notKey() {
    const isFree = this.#choices.every(({ key }) => key !== NOT_KEY);
    return this.way === "class" && isFree ? NOT_KEY : undefined;
  }

  /**
   * @param {Way} way
   * @param {boolean} takesFocus Not from the list of classes, in which the arrow keys are at work.
   * @param {number[]} first
   */
  async #turnTo(way, takesFocus = true, first = []) {
    this.way = way;
    this.ways.press(way);
    if (way === "class") this.wanted.choose(this.wanted.value);
    noteLink("label", { way, name: this.#screen.name });
    const dealing = this.#next({ first });
    this.#showStatus(desk.status);
    await dealing;
    if (takesFocus && document.activeElement !== this.picker.input) this.subject.focus();
  }

  /** @param {Choice} choice It may be the echo of the last one, or have been typed ahead. */
  #give(choice) {
    const card = this.#card;
    if (!card || !this.glance.isTaken) return;
    answer(async () => (await label([card], choice, this.#screen)) && this.#next());
  }

  #reject() {
    const [card, name] = [this.#card, this.wanted.value];
    if (!card || !name || !this.glance.isTaken) return;
    answer(async () => (await label([], { name }, this.#screen, [card])) && this.#next());
  }

  #skip() {
    const card = this.#card;
    if (!card || !this.glance.isTaken) return;
    answer(() => {
      noteSkip([card], this.#screen);
      return this.#next({ skipped: [card.row] });
    });
  }

  /** @param {{skipped?: number[], first?: number[]}} wishes */
  async #next(wishes = {}) {
    if (this.#deals && !this.element.isConnected) return; // another view has been opened since
    const turn = ++this.#deals;
    const rows = this.way === "chosen" ? chosenRows() : [];
    this.#isDealing = true;
    this.glance.cancel();
    try {
      const hand = await deal(this.way, { name: this.wanted.value, rows, ...wishes });
      if (turn === this.#deals) this.#show(hand);
    } catch (error) {
      complain(error);
      if (turn === this.#deals)
        this.#show({ cards: [], upcoming: [], isWaiting: false }, messageOf(error));
    }
    if (turn === this.#deals) this.#isDealing = false;
  }

  /** @param {Status} status */
  #showStatus(status) {
    const [{ way }, name] = [this, this.wanted.value];
    this.side.show(status, way, name);
    for (const [badge, count] of /** @type {const} */ ([
      [this.badges.wrong, status.suspects],
      [this.badges.queue, status.queued],
    ])) {
      if (badge) Object.assign(badge, { textContent: whole(count), hidden: !count });
    }
    this.ways.offer("queue", way === "queue" || status.queued > 0);
    this.ways.offer("chosen", way === "chosen");
    this.wanted.element.hidden = this.notButton.hidden = way !== "class" || !name;
    refill(this.notButton, [name, this.#notKey], () => [
      this.#notKey && keycap(NOT_KEY),
      h("span", "clip", `Not ${name}`),
    ]);
    this.undoButton.disabled = !desk.steps.length;
    this.picker.input.placeholder = status.classes.length
      ? "Type a class, or a new one"
      : "Type a name for this row’s class, then Enter";
    const left = status.left?.name === name ? status.left : null;
    const isAuditing = way === "audit" && this.#card !== undefined;
    this.note.hidden = !isAuditing && this.wanted.element.hidden;
    refill(this.note, [way, left, status.audit, status.labeled], () =>
      way === "audit"
        ? auditCount(status.audit)
        : [h("span", "muted", leftInWords(left, desk.about.rows - status.labeled))],
    );
    if (this.audit.element.isConnected) this.audit.update(status);
  }

  /** @param {Hand} hand */
  #show({ cards: [card], upcoming, isWaiting }, problem = "") {
    const hadFocus = this.choices.contains(document.activeElement);
    const recent = desk.steps.flatMap(({ name }) => name ?? []).reverse();
    if (card?.row !== this.#card?.row) this.picker.clear();
    this.#card = card;
    this.#choices = card ? choicesFor(card, desk.status.classes, recent) : [];
    this.picker.favorites = card?.guesses.map(([name]) => name) ?? [];
    this.picker.input.disabled = this.skipButton.disabled = this.notButton.disabled = !card;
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
      this.glance.start();
    } else {
      const { none } = WAYS[this.way];
      const state = problem
        ? emptyState("alert", "The next row did not come", problem)
        : isWaiting
          ? emptyState("spinner", "The model is looking", "The other ways are open meanwhile.")
          : none
            ? emptyState("check", ...none)
            : this.audit.element;
      const isShown =
        none || problem ? state.textContent === this.subject.textContent : state.isConnected;
      if (!isShown) fill(this.subject, state);
    }
    this.subject.dataset.row = String(card?.row ?? "");
    this.#showStatus(desk.status);
  }

  /** @param {ReturnType<typeof choicesFor>[number]} choice */
  #choiceButton({ key, name, odds }) {
    const style = { "--odds": `${100 * (odds ?? 0)}%` };
    const look = name === this.#card?.guesses[0]?.[0] ? "choice best" : "choice";
    // A slow double click can outlast the glance.
    const onclick = (/** @type {MouseEvent} */ event) => event.detail !== 2 && this.#give({ name });
    return h(
      "button",
      { class: look, type: "button", "aria-keyshortcuts": key, style, onclick },
      keycap(key),
      chip(name),
      name === this.#card?.label && h("span", "badge", "keep"),
      odds !== undefined && h("span", "muted small number push", percent(odds)),
    );
  }
}

/** @param {LabelClass[]} classes */
function rarest(classes) {
  return classes.toSorted((a, b) => a.count - b.count)[0];
}
