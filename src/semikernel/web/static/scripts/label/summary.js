/** How far the labeling has come, in pieces that several views show. */

import { h, refill } from "../shared/dom.js";
import { counted, percent } from "../shared/format.js";
import { desk } from "./desk.js";
import { linkTo } from "./links.js";

/** @import { Advice, Status } from "./types.js" */

/** @type {Record<string, string>} */
const ACTIVITIES = {
  reading: "Getting to know the rows",
  learning: "Learning from your labels",
  judging: "Estimating accuracy",
  mapping: "Drawing the map",
  grouping: "Looking for groups",
  exporting: "Exporting",
};
/** @type {Record<string, string>} */
const STEPS = {
  informative: "Label rows",
  class: "Find more",
  wrong: "Check them",
  audit: "Start the audit",
  grid: "Open the grid",
  groups: "See the groups",
  export: "Go to export",
};
/** @type {Record<string, string>} The other steps are ways to label one row at a time. */
const STEP_VIEWS = { grid: "grid", groups: "groups", export: "progress" };

/**
 * A bar from `low` to `high`, both out of 1.
 * @param {number} low
 * @param {number} high
 * @param {string} [color]
 */
export function gauge(low, high, color) {
  const style = { left: `${100 * low}%`, width: `${100 * (high - low)}%` };
  return h(
    "div",
    { class: "gauge", style: color ? { "--color": color } : {} },
    high > 0 && h("i", { style }),
  );
}

/** @param {Status} status */
export function measureTitle({ measure }) {
  return `Estimated ${measure}`;
}

/** @param {Status} status */
export function accuracyFigure({ accuracy }) {
  if (!accuracy) return h("p", "figure muted", "Not yet");
  const range = `likely ${percent(accuracy.low)} to ${percent(accuracy.high)}`;
  return h(
    "p",
    {},
    h("span", "figure", percent(accuracy.value)),
    " ",
    h("span", "muted small", range),
  );
}

/** @param {Status} status */
export function activityLine({ activity, problem, classes }) {
  if (problem)
    return [h("p", "notice", `The model could not be updated. ${problem} Labels are still saved.`)];
  if (activity) return [h("span", "busy"), ACTIVITIES[activity]];
  return [classes.length > 1 ? "The model is up to date" : "The model starts at two classes"];
}

/**
 * @param {Advice} advice
 * @param {string} [look] Of its button; without one it has none.
 */
export function adviceParts({ title, text, step, name }, look) {
  const view = STEP_VIEWS[step];
  const href = view ? linkTo(view) : linkTo("label", { way: step, name });
  const action = look !== undefined && h("a", { class: `button ${look}`, href }, STEPS[step]);
  return [h("strong", {}, title), h("p", "muted small", text), action];
}

/** A list of the classes to choose one from, which keeps its choice as the classes change. */
export class ClassSelect {
  /**
   * @param {string | null} name
   * @param {() => unknown} onchange
   */
  constructor(name, onchange) {
    this.element = h("select", { class: "field", "aria-label": "Class to look for", onchange });
    this.update(name);
  }

  get value() {
    return this.element.value || null;
  }

  update(name = this.value) {
    const names = desk.status.classes.map((known) => known.name);
    refill(this.element, names, () => names.map((value) => h("option", { value }, value)));
    if (name !== this.value && name !== null && names.includes(name)) this.element.value = name;
  }
}

/** @param {Status} status */
export function labelCount({ labeled, classes }) {
  const rest = `${counted(classes.length, "class", "classes")}, ${counted(desk.about.rows, "row")}`;
  return `${counted(labeled, "label")}, ${rest}`;
}
