/** The page for labeling rows: its views, and the keys that work in all of them. */

import { fill, h } from "../shared/dom.js";
import { isPlain, isShortcut, main, onKey, showMasthead } from "../shared/frame.js";
import { complain, messageOf, poll } from "../shared/server.js";
import { emptyState } from "../shared/widgets.js";
import { currentPlace, linkTo } from "./links.js";
import { openSession, refreshStatus, session, undo } from "./session.js";
import { GridView } from "./views/grid.js";
import { GroupsView } from "./views/groups.js";
import { LabelView } from "./views/label.js";
import { MapView } from "./views/map.js";
import { ProgressView } from "./views/progress.js";
import { ReviewView } from "./views/review.js";
import { SearchView } from "./views/search.js";

/** @import { Shortcuts } from "../shared/frame.js" */
/** @import { SessionStatus } from "./messages.js" */
/** @import { Step } from "./session.js" */

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(status: SessionStatus) => unknown} [update] Called with each new status.
 * @property {(event: KeyboardEvent) => unknown} [handleKey] A truthy result uses up the key.
 * @property {(step: Step) => unknown} [undone] Called after a step was undone.
 */

/** @type {[title: string, new (params: URLSearchParams) => View][]} */
const VIEWS = [
  ["Label", LabelView],
  ["Grid", GridView],
  ["Groups", GroupsView],
  ["Search", SearchView],
  ["Map", MapView],
  ["Review", ReviewView],
  ["Progress", ProgressView],
];
/** @type {Shortcuts} */
const SHORTCUTS = [
  [["1–9"], "Give the class on that key"],
  [["A–Z"], "Type any class, or a new one, then Enter"],
  [["/"], "List all classes, or begin a name with a digit"],
  [["Shift", "Enter"], "Make a new class of just what is typed"],
  [["→"], "Skip the row"],
  [["←"], "Undo; in every view, Ctrl Z"],
  [["↑", "↓"], "Scroll a long row"],
  [["Shift", "Enter"], "Outside a field: open the row, and see why it has its class"],
  [["0"], "In More of a class: not this class"],
  [["Space"], "Among tiles: select one. The arrow keys move"],
  [["Enter"], "In the grid: confirm the rows that are not marked"],
  [["[", "]"], "The view before or after"],
];

const links = VIEWS.map(([title]) => h("a", { href: linkTo(title.toLowerCase()) }, title));
let place = 0;
/** @type {View | undefined} */
let view;

/** Someone who passes through the views by key must not land in a field that would take the next. */
let isPassing = false;

function openView() {
  const { view: name, params } = currentPlace();
  place = Math.max(
    VIEWS.findIndex(([title]) => title.toLowerCase() === name),
    0,
  );
  for (const [at, link] of links.entries()) link.ariaCurrent = at === place ? "page" : null;
  view = new VIEWS[place][1](params);
  fill(main, view.element);
  updateView();
  /** @type {HTMLElement} */
  const start = (!isPassing && main.querySelector("[data-start], nav [aria-current]")) || main;
  isPassing = false;
  start.focus();
}

function updateView() {
  Promise.resolve(view?.update?.(session.status)).catch(complain);
}

/** @param {KeyboardEvent} event */
function handleKey(event) {
  const step = { "[": VIEWS.length - 1, "]": 1 }[event.key];
  if (isShortcut(event, "z")) undo();
  else if (step && isPlain(event)) {
    isPassing = true;
    links[(place + step) % VIEWS.length].click();
  } else return view?.handleKey?.(event);
  return true;
}

try {
  await openSession();
  const about = { ...session.about, detail: session.about.target, shortcuts: SHORTCUTS };
  showMasthead(about, h("nav", { "aria-label": "Views" }, ...links));
  session.onStatus = updateView;
  session.onUndo = (step) => view?.undone?.(step);
  addEventListener("hashchange", openView);
  onKey(handleKey);
  openView();
  poll(refreshStatus, () => (session.status.activity ? 400 : 1000));
} catch (error) {
  fill(main, emptyState("alert", "The rows could not be opened", messageOf(error)));
}
