/** Which classes stand on the number keys. */

/** @import { Card, ClassInfo } from "../messages.js" */
/** @typedef {{key: string, name: string, odds?: number}} KeyedChoice */

/** With more classes than keys, this many guesses are shown. */
const MAX_GUESSES = 8;

/**
 * Each class on its own key. If there are too many for that: the model's guesses, best first, then
 * the row's own label and the recent classes; and for an audit row none.
 * @param {Card} card
 * @param {ClassInfo[]} classes
 * @param {string[]} recent The classes that were last given, latest first.
 * @returns {KeyedChoice[]}
 */
export function choicesFor(card, classes, recent) {
  const odds = new Map(card.guesses);
  const keyed = classes.flatMap(({ key, name }) =>
    key ? { key, name, odds: odds.get(name) } : [],
  );
  if (keyed.length === classes.length) return keyed.sort((a, b) => +a.key - +b.key);
  if (card.isAudit) return [];
  const known = classes.map(({ name }) => name);
  const own = card.label === null ? [] : [card.label];
  const guessed = [...odds.keys()].slice(0, MAX_GUESSES - own.length);
  return [...new Set([...guessed, ...own, ...recent, ...known])]
    .filter((name) => known.includes(name))
    .slice(0, MAX_GUESSES)
    .map((name, place) => ({ key: `${place + 1}`, name, odds: odds.get(name) }));
}
