/** Labeling one row at a time. The next row appears only once the label is on disk. */

import { fill, h, refill } from "../../shared/dom.js";
import { percent, whole } from "../../shared/format.js";
import { digitOf, isPlain } from "../../shared/frame.js";
import { complain, messageOf } from "../../shared/server.js";
import { button, emptyState, keycap, segmented } from "../../shared/widgets.js";
import { openRow } from "../details.js";
import { Glance } from "../glance.js";
import { noteLink } from "../links.js";
import { Picker } from "../picker.js";
import { chip, fullContent, pictureLink } from "../rows.js";
import { answer, classNamed, label, noteSkip, sample, session, undo } from "../session.js";
import { chosenRows } from "../sheet.js";
import { ClassSelect } from "../summary.js";
import { AuditPanel } from "./audit.js";
import { auditCount, heading, leftInWords } from "./captions.js";
import { choicesFor } from "./choices.js";
import { Side } from "./side.js";

/** @import { Card, ClassInfo, SampleReply, SampleRequest, SessionStatus, Strategy } from "../messages.js" */
/** @import { Choice, Screen, Step } from "../session.js" */

/** @type {Record<string, {title: string, none?: [string, string]}>} */
const STRATEGIES = {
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
  #isSampling = false;
  #samples = 0;
  /** @type {Partial<Record<Strategy, HTMLElement>>} How many rows wait for a strategy. */
  badges = { wrong: h("span", "badge"), queue: h("span", "badge") };
  note = h("div", "note small");
  audit = new AuditPanel();

  /** @param {URLSearchParams} params */
  constructor(params) {
    const wanted = params.get("strategy") ?? "";
    this.strategy = /** @type {Strategy} */ (
      Object.hasOwn(STRATEGIES, wanted) ? wanted : "informative"
    );
    const strategies = /** @type {Strategy[]} */ (Object.keys(STRATEGIES));
    /** @type {[Strategy, string, HTMLElement | undefined][]} */
    const options = strategies.map((strategy) => [
      strategy,
      STRATEGIES[strategy].title,
      this.badges[strategy],
    ]);
    this.strategies = segmented("Which rows", options, this.strategy, (strategy) =>
      this.#turnTo(strategy),
    );
    this.wanted = new ClassSelect("class", params.get("name"), rarest, (takesFocus) =>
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
    const top = h("div", "row", this.strategies.element, this.wanted.element);
    const buttons = [this.notButton, this.undoButton, this.skipButton];
    const foot = h("div", "answer", this.picker.element, ...buttons);
    const bench = h("div", "bench", top, this.note, this.subject, this.choices, foot);
    this.element = h("div", "view labeling", bench, this.side.element);
    fill(this.subject, emptyState("spinner", "Finding a row"));
    this.#turnTo(this.strategy);
  }

  /** @param {SessionStatus} status */
  update(status) {
    const isClassGone = this.wanted.update() && this.strategy === "class";
    // A key must not bring back a class that someone has just renamed.
    const isOutdated = this.#choices.some(({ name }) => !classNamed(name));
    if (isClassGone) this.#turnTo("class", false);
    else if (!this.#isSampling && (!this.#card || isOutdated))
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

  /** @param {Step} step Its row comes back, by the strategy by which it was shown. */
  undone({ screen }) {
    if (!screen || !(screen.strategy in STRATEGIES))
      return this.#next({ first: this.#screen.rows });
    this.wanted.choose(screen.name);
    return this.#turnTo(screen.strategy, true, screen.rows);
  }

  /** @returns {Screen} */
  get #screen() {
    const name = this.strategy === "class" ? this.wanted.value : null;
    return { strategy: this.strategy, name, rows: this.#card ? [this.#card.row] : [] };
  }

  get #notKey() {
    const isFree = this.#choices.every(({ key }) => key !== NOT_KEY);
    return this.strategy === "class" && isFree ? NOT_KEY : undefined;
  }

  /**
   * @param {Strategy} strategy
   * @param {boolean} takesFocus Not from the list of classes, in which the arrow keys are at work.
   * @param {number[]} first
   */
  async #turnTo(strategy, takesFocus = true, first = []) {
    this.strategy = strategy;
    this.strategies.press(strategy);
    if (strategy === "class") this.wanted.choose(this.wanted.value);
    noteLink("label", { strategy, name: this.#screen.name });
    const sampling = this.#next({ first });
    this.#showStatus(session.status);
    await sampling;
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

  /** @param {Pick<SampleRequest, "skipped" | "first">} options */
  async #next(options = {}) {
    if (this.#samples && !this.element.isConnected) return; // another view has been opened since
    const turn = ++this.#samples;
    const rows = this.strategy === "chosen" ? chosenRows() : [];
    this.#isSampling = true;
    this.glance.cancel();
    try {
      const reply = await sample({
        strategy: this.strategy,
        name: this.wanted.value,
        rows,
        ...options,
      });
      if (turn === this.#samples) this.#show(reply);
    } catch (error) {
      complain(error);
      if (turn === this.#samples)
        this.#show({ cards: [], upcoming: [], isWaiting: false }, messageOf(error));
    }
    if (turn === this.#samples) this.#isSampling = false;
  }

  /** @param {SessionStatus} status */
  #showStatus(status) {
    const [{ strategy }, name] = [this, this.wanted.value];
    this.side.show(status, strategy, name);
    for (const [badge, count] of /** @type {const} */ ([
      [this.badges.wrong, status.suspects],
      [this.badges.queue, status.queued],
    ])) {
      if (badge) Object.assign(badge, { textContent: whole(count), hidden: !count });
    }
    this.strategies.offer("queue", strategy === "queue" || status.queued > 0);
    this.strategies.offer("chosen", strategy === "chosen");
    this.wanted.element.hidden = this.notButton.hidden = strategy !== "class" || !name;
    refill(this.notButton, [name, this.#notKey], () => [
      this.#notKey && keycap(NOT_KEY),
      h("span", "clip", `Not ${name}`),
    ]);
    this.undoButton.disabled = !session.steps.length;
    this.picker.input.placeholder = status.classes.length
      ? "Type a class, or a new one"
      : "Type a name for this row’s class, then Enter";
    const left = status.left?.name === name ? status.left : null;
    const isAuditing = strategy === "audit" && this.#card !== undefined;
    this.note.hidden = !isAuditing && this.wanted.element.hidden;
    refill(this.note, [strategy, left, status.audit, status.labeled], () =>
      strategy === "audit"
        ? auditCount(status.audit)
        : [h("span", "muted", leftInWords(left, session.about.rows - status.labeled))],
    );
    if (this.audit.element.isConnected) this.audit.update(status);
  }

  /** @param {SampleReply} reply */
  #show({ cards: [card], upcoming, isWaiting }, problem = "") {
    const hadFocus = this.choices.contains(document.activeElement);
    const recent = session.steps.flatMap(({ name }) => name ?? []).reverse();
    if (card?.row !== this.#card?.row) this.picker.clear();
    this.#card = card;
    this.#choices = card ? choicesFor(card, session.status.classes, recent) : [];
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
        heading(card, this.strategy),
        fullContent(card),
        h("p", "spoken", keys.join(". ")),
      );
      if (card.hasPicture) for (const row of upcoming) h("img", { src: pictureLink(row, "large") });
      this.glance.start();
    } else {
      const { none } = STRATEGIES[this.strategy];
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
    this.#showStatus(session.status);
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

/** @param {ClassInfo[]} classes */
function rarest(classes) {
  return classes.toSorted((a, b) => a.count - b.count)[0];
}
