/** One row in full, with why it has its class. */

import { fill, h } from "../shared/dom.js";
import { percent } from "../shared/format.js";
import { messageOf } from "../shared/server.js";
import { showDialog } from "../shared/widgets.js";
import { chip, fullContent, tile } from "./rows.js";
import { ask, cardsOf, tab } from "./session.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Card, ExplainAnswer } from "./messages.js" */

/** @type {Record<string, string>} */
const ORIGINS = {
  suggested: "as a suggested row",
  searched: "from a search, a grid or a queue",
  audit: "in the audit",
};

/**
 * @param {Card} card
 * @param {string[]} words To be highlighted.
 */
export async function openRow(card, words = []) {
  const reasons = h("div", { class: "stack", role: "status" });
  const why = h(
    "section",
    { class: "stack why", tabindex: 0, "aria-label": "Why" },
    ...standing(card),
    reasons,
  );
  showDialog(`Row ${card.number}`, [h("div", "details", fullContent(card, words), why)]);
  /** @type {HTMLElement | null | undefined} */
  const content = why.parentElement?.querySelector(".content");
  content?.querySelector("mark")?.scrollIntoView({ block: "center" });
  fill(reasons, h("p", "activity", h("span", "spinner"), "Asking the model"));
  try {
    const found = await ask("explain", { tab, row: card.row }, () => reasons.isConnected);
    if (found) fill(reasons, ...reasonParts(card, found, await cardsOf(found.neighbors)));
  } catch (error) {
    fill(reasons, h("p", "muted small", messageOf(error)));
  }
}

/** @param {Card} card */
function standing({ label, annotator, origin, rejected, guesses: [guess] }) {
  const source = [annotator ? `by ${annotator}` : "in the table", ORIGINS[origin]].join(" ");
  const view = label === null ? "The model says" : "The other labels say";
  return [
    label !== null && h("p", "row", "Labeled", chip(label), h("span", "muted small", source)),
    rejected.length > 0 && h("p", "row", "Marked as not", ...rejected.map((name) => chip(name))),
    guess && h("p", "row", view, chip(guess[0]), h("span", "muted small", percent(guess[1]))),
  ];
}

/**
 * @param {Card} card
 * @param {ExplainAnswer} explanation
 * @param {Card[]} neighbors
 */
function reasonParts(card, { name, words, columns }, neighbors) {
  const cells = new Map(card.fields);
  /** @param {string} title @param {[string, number][]} some */
  const wordList = (title, some) =>
    section(
      title,
      "row words",
      some.map(([word]) => h("span", "badge", word)),
    );
  const effects = columns.map(([column, effect]) =>
    h(
      "div",
      "effect",
      h("span", "clip", h("span", "muted", column), ` ${cells.get(column) ?? ""}`),
      h("span", "number", `${effect < 0 ? "−" : "+"}${Math.round(100 * Math.abs(effect))}`),
    ),
  );
  return [
    wordList(
      `Words for ${name}`,
      words.filter(([, effect]) => effect > 0),
    ),
    wordList(
      "Words against it",
      words.filter(([, effect]) => effect < 0),
    ),
    section(`Points of probability for ${name}`, "effects", effects),
    section(
      "Nearest labeled rows",
      "tiles",
      neighbors.map((other) => tile(other)),
    ),
  ];
}

/**
 * @param {string} title
 * @param {string} look
 * @param {Child[]} parts
 */
function section(title, look, parts) {
  return parts.length > 0 && h("div", "stack", h("h3", "eyebrow", title), h("div", look, ...parts));
}
