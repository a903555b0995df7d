/** Small things that should survive a reload. Nothing that a person has done depends on them. */

/** @typedef {"localStorage" | "sessionStorage"} Place */

/** @type {Map<string, unknown>} A notebook's frame may be denied the browser's storage. */
const values = new Map();

/**
 * @template Value
 * @param {string} key
 * @param {Value} usual
 * @param {Place} place
 * @returns {Value}
 */
export function recall(key, usual, place = "sessionStorage") {
  try {
    if (!values.has(key)) values.set(key, JSON.parse(window[place].getItem(key) ?? "null"));
  } catch {
    values.set(key, null);
  }
  return /** @type {Value} */ (values.get(key) ?? usual);
}

/**
 * @param {string} key
 * @param {unknown} value
 * @param {Place} place
 */
export function memorize(key, value, place = "sessionStorage") {
  values.set(key, value);
  try {
    window[place].setItem(key, JSON.stringify(value));
  } catch {
    // It then lasts until the reload.
  }
}
