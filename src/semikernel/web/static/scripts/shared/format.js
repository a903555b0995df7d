/** Numbers in words. */

/** @param {number} value */
export function whole(value) {
  return Math.round(value).toLocaleString("en");
}

/** @param {number} share Rounding never turns "nearly all" into "all". */
export function percent(share) {
  if (share > 0.99 && share < 1) return ">99%";
  return share > 0 && share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;
}

/**
 * Such as "3 to 8". It is empty if both ends read the same, since that is no range.
 * @param {{low: number, high: number}} ends
 * @param {(value: number) => string} format
 */
export function range({ low, high }, format) {
  return format(low) === format(high) ? "" : `${format(low)} to ${format(high)}`;
}

/** @param {number} share A bound, with all its digits. */
export function exactPercent(share) {
  return `${+(100 * share).toPrecision(6)}%`;
}

/**
 * @param {number} count
 * @param {string} one
 * @param {string} several
 */
export function counted(count, one, several = `${one}s`) {
  return `${whole(count)} ${count === 1 ? one : several}`;
}
