/** Where in the page one is. It stands in the address, so a reload and the back button keep it. */

/**
 * @param {string} view
 * @param {Record<string, string | null | undefined>} [params]
 */
export function linkTo(view, params = {}) {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(params)) if (value != null) query.set(key, value);
  return query.size ? `#${view}?${query}` : `#${view}`;
}

/**
 * Note a change within a view, without opening the view anew.
 * @param {Parameters<typeof linkTo>} place
 */
export function noteLink(...place) {
  history.replaceState(null, "", linkTo(...place));
}

export function currentPlace() {
  const [view, query] = location.hash.slice(1).split("?");
  return { view, params: new URLSearchParams(query) };
}
