/** A row on the screen: its picture, its texts and its fields. */

import { h } from "../shared/dom.js";
import { counted, percent } from "../shared/format.js";
import { icon } from "../shared/icons.js";
import { swatch } from "../shared/widgets.js";
import { classNamed, session } from "./session.js";

/** @import { Card } from "./messages.js" */

/** A text up to this long is set large. */
const BRIEF_CHARACTERS = 220;
const TILE_FIELDS = 5;
/** How much of a long text a tile shows before the first word that was searched for. */
const [LEAD_CHARACTERS, FIELD_LEAD_CHARACTERS] = [40, 10];
/** More than fits on a tile. */
const TILE_CHARACTERS = 400;
/** A text's first line is its title if it is no longer than this. */
const TITLE_CHARACTERS = 120;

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

/**
 * @param {Card} card All of it.
 * @param {string[]} words To be highlighted.
 */
export function fullContent(card, words = []) {
  const isAlone = card.texts.length === 1 && card.fields.length < 3 && !card.hasPicture;
  const texts = card.texts.map(([name, text]) =>
    h(
      "p",
      { class: isAlone && text.length < BRIEF_CHARACTERS ? "text brief" : "text", dir: "auto" },
      !isAlone && h("span", "caption", name),
      ...highlighted(text, words),
    ),
  );
  const isBlank = !(card.hasPicture || texts.length || card.fields.length);
  return h(
    "div",
    { class: "content", tabindex: 0, role: "group", "aria-label": "Content of the row" },
    card.hasPicture && picture(card, "large"),
    ...texts,
    fieldList(card.fields, words),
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
  const { title, text } = glimpse(card, words);
  const room = card.hasPicture ? 0 : text ? 2 : TILE_FIELDS;
  const fields = card.fields.filter(([name]) => name !== session.about.title);
  const matches = fields.filter(([, cell]) => hasWord(cell, words));
  const others = fields.filter(
    (field) => !matches.includes(field) && !session.about.leaks.includes(field[0]),
  );
  const content = h(
    "div",
    "content",
    card.hasPicture && picture(card, "small"),
    title && h("p", { class: "heading", dir: "auto" }, ...highlighted(title, words)),
    text && h("p", { class: "text", dir: "auto" }, ...highlighted(text, words)),
    fieldList(
      [...matches, ...others]
        .slice(0, room)
        .map(([name, cell]) => [name, fromFirstMatch(cell, words, FIELD_LEAD_CHARACTERS)]),
      words,
    ),
  );
  const [opener, box] = [icon("open"), icon("check")];
  box.classList.add("box");
  const open = h("span", { class: "open", title: "Open the row (Shift Enter)" }, opener);
  const foot = h("div", "foot", ...labelOrGuess(card), open, box);
  return h("div", { class: "card tile", "data-row": card.row }, content, foot);
}

/**
 * A row's title, and the part of its texts that was searched for, or else their start.
 * @param {Card} card
 * @param {string[]} words
 */
function glimpse(card, words) {
  let title = new Map([...card.texts, ...card.fields]).get(session.about.title ?? "");
  const texts = card.texts.filter(([name]) => name !== session.about.title).map(([, cell]) => cell);
  let text = (texts.find((cell) => hasWord(cell, words)) ?? texts[0] ?? "").trim();
  const end = text.indexOf("\n");
  if (!title && end > 0 && end <= TITLE_CHARACTERS)
    [title, text] = [text.slice(0, end), text.slice(end)];
  if (!text && !card.hasPicture && card.texts.length) [title, text] = [undefined, title ?? ""];
  return { title, text: fromFirstMatch(text.trim(), words, LEAD_CHARACTERS) };
}

/** @param {Card} card */
function labelOrGuess({ label, guesses: [guess], isAudit }) {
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

/** @param {string[]} words Like the search, it finds them with any accents, quotes and spaces. */
function patternOf(words) {
  /** @param {string} sign */
  function spellings(sign) {
    if (/\s/.test(sign)) return "\\s+";
    if (/[\p{Pd}\p{Quotation_Mark}]/u.test(sign)) return "[\\p{Pd}\\p{Quotation_Mark}]";
    return `\\u{${sign.codePointAt(0)?.toString(16)}}\\p{M}*`;
  }
  const patterns = words.map((word) => [...word.normalize("NFD")].map(spellings).join(""));
  return words.length ? new RegExp(`(${patterns.join("|")})`, "iu") : /(?!)/;
}

/**
 * @param {string} text
 * @param {string[]} words
 */
function hasWord(text, words) {
  return patternOf(words).test(text.normalize("NFD"));
}

/**
 * @param {string} text
 * @param {string[]} words
 */
function highlighted(text, words) {
  if (!words.length) return [text];
  const parts = text
    .normalize("NFD")
    .split(patternOf(words))
    .map((part) => part.normalize());
  return parts.map((part, at) => (at % 2 ? h("mark", {}, part) : part));
}

/**
 * @param {string} text
 * @param {string[]} words
 * @param {number} lead
 */
function fromFirstMatch(text, words, lead) {
  const plain = text.normalize("NFD").replace(/\s+/g, " ");
  const match = plain.search(patternOf(words));
  if (match <= lead) return plain.slice(0, TILE_CHARACTERS).normalize();
  const before = plain.slice(match - lead, match).replace(/^\S* /, "");
  return `…${before}${plain.slice(match, match + TILE_CHARACTERS)}`.normalize();
}
