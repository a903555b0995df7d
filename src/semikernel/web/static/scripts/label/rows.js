/** A row on the screen: its picture, its texts and its fields. */

import { h } from "../shared/dom.js";
import { counted, percent } from "../shared/format.js";
import { icon } from "../shared/icons.js";
import { swatch } from "../shared/widgets.js";
import { classNamed } from "./desk.js";

/** @import { Card } from "./types.js" */

/** A text up to this long is set large. */
const BRIEF_CHARACTERS = 220;
const TILE_FIELDS = 5;
/** How much of a long text a tile shows before the first word that was searched for. */
const LEAD_CHARACTERS = 60;

/**
 * @param {number} row
 * @param {"large" | "small"} size
 */
export function pictureLink(row, size) {
  return `pictures/${size}/${row}`;
}

/** @param {string} name */
export function chip(name, look = "") {
  const text = h("span", { class: "clip", title: name }, name);
  return h("span", `chip ${look}`, swatch(classNamed(name)?.color), text);
}

/** @param {Card} card All of it. */
export function fullContent(card) {
  const isAlone = card.texts.length === 1 && card.fields.length < 3 && !card.hasPicture;
  const texts = card.texts.map(([name, text]) =>
    h(
      "p",
      { class: isAlone && text.length < BRIEF_CHARACTERS ? "text brief" : "text", dir: "auto" },
      !isAlone && h("span", "caption", name),
      text,
    ),
  );
  const isBlank = !(card.hasPicture || texts.length || card.fields.length);
  return h(
    "div",
    { class: "content", tabindex: 0, role: "group", "aria-label": "Content of the row" },
    card.hasPicture && picture(card, "large"),
    ...texts,
    fieldList(card.fields, []),
    card.omitted > 0 && h("p", "muted small", `and ${counted(card.omitted, "more column")}`),
    isBlank && h("p", "muted", "This row is empty."),
  );
}

/**
 * A glimpse of a row, with its label or else the model's guess.
 * @param {Card} card
 * @param {string[]} words To be highlighted.
 */
export function tile(card, words = []) {
  const [text] = card.texts.map(([, cell]) => fromFirstMatch(cell, words));
  const room = card.hasPicture ? 0 : text ? 2 : TILE_FIELDS;
  const fields = card.fields.toSorted((a, b) => +hasWord(b[1], words) - +hasWord(a[1], words));
  const content = h(
    "div",
    "content",
    card.hasPicture && picture(card, "small"),
    text && h("p", { class: "text", dir: "auto" }, ...highlighted(text, words)),
    fieldList(fields.slice(0, room), words),
  );
  const box = icon("check");
  box.classList.add("box");
  const foot = h("div", "foot", ...verdict(card), box);
  return h("div", { class: "card tile", "data-row": card.row }, content, foot);
}

/** @param {Card} card */
function verdict({ label, guesses: [guess], isAudit }) {
  if (label !== null) return [h("span", "spoken", "Labeled"), chip(label, "given")];
  if (!guess) return [isAudit ? "Audit row" : "No label"];
  const odds = h("span", "number", percent(guess[1]));
  return [h("span", "spoken", "Guess:"), chip(guess[0], "guessed"), odds];
}

/**
 * @param {Card} card
 * @param {"large" | "small"} size
 */
function picture(card, size) {
  const alt = `Picture of row ${card.number}`;
  const image = h("img", { src: pictureLink(card.row, size), alt, draggable: "false" });
  image.addEventListener("error", () =>
    image.replaceWith(
      h("p", "notice", `This picture cannot be shown. ${card.fields.at(-1)?.[1] ?? ""}`),
    ),
  );
  return image;
}

/**
 * @param {[string, string][]} fields
 * @param {string[]} words
 */
function fieldList(fields, words) {
  const lines = fields.map(([name, value]) =>
    h("div", {}, h("dt", {}, name), h("dd", { dir: "auto" }, ...highlighted(value, words))),
  );
  return lines.length > 0 && h("dl", "fields", ...lines);
}

/** @param {string[]} words */
function patternOf(words) {
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return words.length ? new RegExp(`(${escaped.join("|")})`, "i") : /(?!)/;
}

/**
 * @param {string} text
 * @param {string[]} words
 */
function hasWord(text, words) {
  return patternOf(words).test(text);
}

/**
 * @param {string} text
 * @param {string[]} words
 */
function highlighted(text, words) {
  return text.split(patternOf(words)).map((part, at) => (at % 2 ? h("mark", {}, part) : part));
}

/**
 * @param {string} text
 * @param {string[]} words
 */
function fromFirstMatch(text, words) {
  const start = text.search(patternOf(words)) - LEAD_CHARACTERS;
  return start > 0 ? `…${text.slice(start)}` : text;
}
