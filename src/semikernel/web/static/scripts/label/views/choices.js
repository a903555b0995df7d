/** Which classes stand on the number keys. */

/** @import { Card } from "../types.js" */
/** @typedef {{key: string, name: string, odds?: number}} Choice */

/** With more classes than keys, this many guesses are shown. */
const MAX_GUESSES = 8;
const KEYS = [..."123456789"];

/**
 * The model's guesses, best first, then the row's own label and the other classes.
 * An audit row lists the classes in their own order, or none if they do not all fit.
 * Where the classes are digits, each stands on its own key.
 * @param {Card} card
 * @param {string[]} classes
 * @param {string[]} recent The classes that were last given, latest first.
 * @returns {Choice[]}
 */
export function choicesFor(card, classes, recent) {
  const areDigits = classes.every((name) => /^\d$/.test(name));
  const allFit = areDigits || classes.length <= KEYS.length;
  if (card.isAudit && !allFit) return [];
  const odds = new Map(card.guesses);
  const own = card.isAudit || card.label === null ? [] : [card.label];
  const ranked = new Set([...odds.keys(), ...own, ...(allFit ? [] : recent), ...classes]);
  const names = [...ranked].filter((name) => classes.includes(name));
  const shown = allFit ? names : names.slice(0, MAX_GUESSES);
  return shown.map((name, place) => ({
    key: areDigits ? name : KEYS[place],
    name,
    odds: odds.get(name),
  }));
}
