/** How far the labeling has come, in pieces that several views show. */

import { h, refill } from "../shared/dom.js";
import { counted, exactPercent, percent, range, whole } from "../shared/format.js";
import { memorize, recall } from "../shared/memory.js";
import { segmented } from "../shared/widgets.js";
import { linkTo } from "./links.js";
import { chip } from "./rows.js";
import { chooseGuarantee, classNamed, session } from "./session.js";

/** @import { Activity, Advice, ClassInfo, SessionStatus } from "./messages.js" */

/** @type {Record<Exclude<Activity, "">, string>} */
const ACTIVITIES = {
  reading: "Getting to know the rows",
  learning: "Learning from your labels",
  assessing: "Estimating accuracy",
  mapping: "Drawing the map",
  grouping: "Looking for groups",
  answering: "Answering a question",
  exporting: "Exporting",
};
/** @type {Record<string, string>} */
const STEPS = {
  informative: "Label rows",
  class: "Find more",
  wrong: "Check them",
  audit: "Go to the audit",
  queue: "Label them",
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

/** @param {SessionStatus} status */
export function measureTitle({ measure }) {
  return `Estimated ${measure}`;
}

/** @param {SessionStatus} status */
export function accuracyFigure({ accuracy }) {
  if (!accuracy) return h("p", "figure muted", "Not yet");
  const likely = range(accuracy, percent);
  return h(
    "p",
    {},
    h("span", "figure", percent(accuracy.value)),
    " ",
    likely !== "" && h("span", "muted small", `likely ${likely}`),
  );
}

/** @param {SessionStatus} status */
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
  const href = view ? linkTo(view) : linkTo("label", { strategy: step, name });
  const action =
    look !== undefined && step in STEPS && h("a", { class: `button ${look}`, href }, STEPS[step]);
  return [h("strong", {}, title), h("p", "muted small", text), action];
}

/** @param {[string, number][]} counts Classes, each with a number of rows. */
export function countChips(counts) {
  return counts.map(([name, count]) => h("span", "chip", chip(name), whole(count)));
}

/** @param {string[]} traits The words and values that set some rows apart. */
export function traitBadges(traits) {
  return traits.map((trait) => h("span", { class: "badge trait clip", title: trait }, trait));
}

/** @param {SessionStatus} status The choice of an error bound, which the store keeps. */
export function errorBounds({ errors, guarantee }) {
  /** @type {[number, string][]} */
  const options = errors.map((error) => [error, exactPercent(error)]);
  const group = segmented("Error at most", options, guarantee.maxError, (maxError) => {
    group.press(maxError);
    chooseGuarantee({ maxError });
  });
  return h("div", "row", h("span", "muted small", "Error at most"), group.element);
}

/** A list of the classes to choose one from. It keeps its choice, also if that is renamed. */
export class ClassSelect {
  #isPointing = false;

  /**
   * @param {string} purpose Under this name the choice is remembered.
   * @param {string | null} name
   * @param {(classes: ClassInfo[]) => ClassInfo | undefined} usual
   * @param {(takesFocus: boolean) => unknown} onChange The arrow keys need the focus to stay here.
   */
  constructor(purpose, name, usual, onChange) {
    this.key = `${purpose} ${location.pathname}`;
    this.usual = usual;
    this.element = h("select", {
      class: "field",
      "aria-label": "Class to look for",
      onpointerdown: () => (this.#isPointing = true),
      onkeydown: () => (this.#isPointing = false),
      onchange: () => {
        this.choose(this.value);
        onChange(this.#isPointing);
      },
    });
    this.choose(name);
  }

  get value() {
    return this.element.value || null;
  }

  /** @param {string | null} name */
  choose(name) {
    const known = classNamed(name);
    if (known) memorize(this.key, known.id);
    this.update();
  }

  /** Follow the classes as they are now. Returns whether that has changed the choice. */
  update() {
    const [{ classes }, before] = [session.status, this.value];
    const names = classes.map((known) => known.name);
    refill(this.element, names, () => names.map((value) => h("option", { value }, value)));
    const chosen = classes.find(({ id }) => id === recall(this.key, -1)) ?? this.usual(classes);
    if (chosen && chosen.name !== this.value) this.element.value = chosen.name;
    return this.value !== before;
  }
}

/** @param {SessionStatus} status */
export function labelCount({ labeled, classes }) {
  const rest = `${counted(classes.length, "class", "classes")}, ${counted(session.about.rows, "row")}`;
  return `${counted(labeled, "label")}, ${rest}`;
}
