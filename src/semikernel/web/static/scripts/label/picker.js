/** A field that finds a class as one types, or makes a new one. */

import { fill, h } from "../shared/dom.js";
import { whole } from "../shared/format.js";
import { isComposing, isPlain } from "../shared/frame.js";
import { icon } from "../shared/icons.js";
import { chip } from "./rows.js";
import { classNamed, session } from "./session.js";

/** @import { Choice } from "./session.js" */

export const MAX_NAME = 200;
const MAX_OPTIONS = 100;
/** The list opens downward, where it hides nothing of the row, if it has this many pixels. */
const MIN_ROOM = 130;
let pickers = 0;

export class Picker {
  /** @type {string[]} Classes to list first among those that match equally well. */
  favorites = [];
  /** @type {Choice[]} */
  #options = [];
  #active = 0;

  /**
   * @param {string} prompt
   * @param {(choice: Choice) => unknown} onPick
   * @param {() => unknown} onLeave Where the focus goes afterwards.
   */
  constructor(prompt, onPick, onLeave) {
    this.onPick = onPick;
    this.onLeave = onLeave;
    const id = `classes-${++pickers}`;
    this.list = h("ul", { id, role: "listbox", "aria-label": "Classes", hidden: true });
    this.input = h("input", {
      class: "field",
      role: "combobox",
      placeholder: prompt,
      "aria-label": "Class",
      "aria-controls": id,
      "aria-expanded": false,
      "aria-autocomplete": "list",
      autocomplete: "off",
      autocapitalize: "off",
      spellcheck: "false",
      maxlength: MAX_NAME,
      oninput: () => this.#open(),
      onclick: () => this.#open(),
      onblur: () => this.#close(),
      onkeydown: (/** @type {KeyboardEvent} */ event) => this.#steer(event),
    });
    // The field keeps the focus, or the list would close before the click.
    this.list.addEventListener("mousedown", (event) => event.preventDefault());
    this.element = h("div", "picker", this.input, this.list);
  }

  /**
   * Let a key that was pressed elsewhere begin a name. "/" only opens the list, so that a name
   * can start with a digit. Returns whether the key is used up.
   * @param {KeyboardEvent} event
   */
  begin(event) {
    if (!isTyping(event) || this.input.disabled) return false;
    this.input.focus();
    if (event.key === "/") this.#open();
    return event.key === "/";
  }

  /** What was typed for some rows must not go on to others. */
  clear() {
    this.input.value = "";
    this.#close();
  }

  #open() {
    const typed = this.input.value.trim();
    const names = new Set([...this.favorites, ...session.status.classes.map(({ name }) => name)]);
    const known = [...names].filter(classNamed);
    const found = matches(known, typed).slice(0, MAX_OPTIONS);
    const isNew = typed && !known.some((name) => fold(name) === fold(typed));
    this.#options = [
      ...found.filter((name) => isShortFor(typed, name)).map((name) => ({ name })),
      ...(isNew ? [{ name: typed, isNew: true }] : []),
      ...found.filter((name) => !isShortFor(typed, name)).map((name) => ({ name })),
    ];
    fill(this.list, ...this.#options.map((choice, place) => this.#option(choice, place)));
    const room = innerHeight - this.input.getBoundingClientRect().bottom - 14;
    const isAbove = this.list.classList.toggle("above", room < MIN_ROOM);
    this.list.style.maxHeight = isAbove ? "" : `${room}px`;
    this.list.hidden = this.#options.length === 0;
    this.input.ariaExpanded = String(!this.list.hidden);
    this.#activate(typed ? 0 : -1);
  }

  #close() {
    this.list.hidden = true;
    this.input.ariaExpanded = "false";
    this.input.removeAttribute("aria-activedescendant");
  }

  /**
   * @param {Choice} choice
   * @param {number} place
   */
  #option(choice, place) {
    const { name } = choice;
    const known = classNamed(name);
    const parts = known
      ? [chip(name), h("span", "muted small number push", whole(known.count))]
      : [icon("plus"), h("span", "clip", "New class ", h("strong", {}, name))];
    const id = `${this.list.id}-${place}`;
    return h("li", { id, role: "option", onclick: () => this.#pick(choice) }, ...parts);
  }

  /** @param {number} place */
  #activate(place) {
    this.#active = place;
    for (const [at, option] of [...this.list.children].entries()) {
      option.ariaSelected = String(at === place);
    }
    const option = this.list.children[place];
    option?.scrollIntoView({ block: "nearest" });
    this.input.setAttribute("aria-activedescendant", option?.id ?? "");
  }

  /** @param {KeyboardEvent} event */
  #steer(event) {
    if (isComposing(event)) return;
    const count = this.#options.length;
    if (event.key === "Escape") this.#pick(undefined);
    else if (!["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
    else if (this.list.hidden) this.#open();
    else if (event.key === "ArrowDown") this.#activate((this.#active + 1) % count);
    else if (event.key === "ArrowUp")
      this.#activate((Math.max(this.#active, 0) + count - 1) % count);
    else
      this.#pick(
        event.shiftKey
          ? { name: this.input.value.trim(), isNew: true }
          : this.#options[this.#active],
      );
    event.preventDefault();
  }

  /** @param {Choice | undefined} choice */
  #pick(choice) {
    this.clear();
    this.onLeave();
    if (choice?.name) this.onPick(choice);
  }
}

/** @param {KeyboardEvent} event Whether it would begin a word in a field. */
export function isTyping(event) {
  return (/^\S$/u.test(event.key) || ["Dead", "Process"].includes(event.key)) && isPlain(event);
}

/** @param {string} text Case, and the marks that join words, do not count. */
export function fold(text) {
  return text.toLowerCase().replace(/(?<=\S)[\s_]+/g, " ");
}

/**
 * Whether Enter may complete it to that name. "valid" is not short for "invalid", nor "spam" for
 * "not spam", unless classes are too many for the keys, and so have to be found by their words.
 * @param {string} typed
 * @param {string} name
 */
function isShortFor(typed, name) {
  const areMany = session.status.classes.some(({ key }) => !key);
  return fold(name).startsWith(fold(typed)) || (areMany && beginsWords(typed, name));
}

/**
 * @param {string} typed
 * @param {string} name
 */
function beginsWords(typed, name) {
  const words = fold(typed).split(" ");
  return words.every((word) => ` ${fold(name)}`.includes(` ${word}`));
}

/**
 * The names that hold every typed word: the equal one first, then those whose words begin so.
 * @param {string[]} names
 * @param {string} typed
 */
function matches(names, typed) {
  const words = fold(typed).split(" ");
  /** @param {string} name */
  function rank(name) {
    if (fold(name) === fold(typed)) return name === typed ? 0 : 1;
    return beginsWords(typed, name) ? 2 : 3;
  }
  const found = names.filter((name) => words.every((word) => fold(name).includes(word)));
  return found.sort((first, second) => rank(first) - rank(second));
}
