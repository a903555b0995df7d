/** Beside the row that is being labeled: how it is going, what to do next, and the last labels. */

import { h, refill } from "../../shared/dom.js";
import { chip } from "../rows.js";
import { session } from "../session.js";
import {
  accuracyFigure,
  activityLine,
  adviceParts,
  gauge,
  labelCount,
  measureTitle,
} from "../summary.js";

/** @import { SessionStatus, Strategy } from "../messages.js" */

const RECENT = 5;

export class Side {
  measure = h("h2");
  figures = h("div", "stack");
  activity = h("div", "activity");
  advice = h("div", "card stack advice");
  recent = h("div", "card stack recent");
  element = h(
    "aside",
    { class: "side", "aria-label": "Progress" },
    h("div", "card stack", this.measure, this.figures, this.activity),
    this.advice,
    this.recent,
  );

  /**
   * @param {SessionStatus} status
   * @param {Strategy} strategy
   * @param {string | null} name The class that is being looked for.
   */
  show(status, strategy, name) {
    const { accuracy, activity, problem, classes, others } = status;
    this.measure.textContent = measureTitle(status);
    refill(this.figures, [accuracy, labelCount(status), others], () => [
      accuracyFigure(status),
      accuracy && gauge(accuracy.low, accuracy.high),
      h("p", "small", labelCount(status)),
      others > 0 &&
        h("p", "muted small", `Also open in ${others} more ${others > 1 ? "tabs" : "tab"}`),
    ]);
    refill(this.activity, [activity, problem, classes.length], () => activityLine(status));
    const [next] = status.advice;
    const tip = status.advice.find(({ step }) => step === "embed");
    const isUnderWay = next.step === strategy && (next.name === null || next.name === name);
    refill(this.advice, [next, tip, isUnderWay], () => [
      h("h2", {}, "Next"),
      ...adviceParts(next, isUnderWay ? undefined : ""),
      ...(tip ? adviceParts(tip) : []),
    ]);
    const steps = session.steps.slice(-RECENT).reverse();
    this.recent.hidden = !steps.length;
    refill(this.recent, steps, () => {
      const lines = steps.map(({ name, deed, subject }) =>
        h("li", {}, deed ?? chip(name ?? ""), h("span", "muted clip", subject)),
      );
      return [h("h2", {}, "Your last steps"), h("ol", {}, ...lines)];
    });
  }
}
