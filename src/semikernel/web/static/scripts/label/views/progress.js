/** Knowing when to stop: accuracy, classes, what can be accepted, what to do next, and export. */

import { h, refill } from "../../shared/dom.js";
import { exactPercent, percent, range, whole } from "../../shared/format.js";
import { icon } from "../../shared/icons.js";
import { complain } from "../../shared/server.js";
import { button, emptyState, writtenFiles } from "../../shared/widgets.js";
import { linkTo } from "../links.js";
import { chip } from "../rows.js";
import { api, chooseGuarantee, session } from "../session.js";
import {
  accuracyFigure,
  activityLine,
  adviceParts,
  countChips,
  errorBounds,
  gauge,
  labelCount,
  measureTitle,
} from "../summary.js";
import { curve } from "./curve.js";

/** @import { Child } from "../../shared/dom.js" */
/** @import { AcceptanceLevel, ExportResult, ProgressReply, SessionStatus } from "../messages.js" */

export class ProgressView {
  /** @type {ProgressReply | undefined} */
  #progress;
  steps = h("div", "steps");
  activity = h("div", "activity push");
  measure = h("h2");
  accuracy = h("div", "stack");
  census = h("div");
  errors = h("div");
  blanking = h("span");
  warning = h(
    "p",
    { class: "notice", hidden: true },
    "No row is accepted yet, so only your own labels would be written.",
  );
  accepted = h("div", "stack");
  exported = h("div", { class: "stack", role: "status" });

  constructor() {
    const onchange = () => chooseGuarantee({ isRequired: this.onlyAccepted.checked });
    /** @type {HTMLInputElement} */
    this.onlyAccepted = h("input", { type: "checkbox", onchange });
    this.exportButton = button("primary", () => this.#export(), icon("download"), "Export");
    const exporting = [
      h("p", "muted small", "The table with a label for each row, the model, and a report."),
      h("label", "option small", this.onlyAccepted, this.blanking),
      this.warning,
      h("div", "row", this.exportButton),
    ];
    const left = [
      h("section", "card stack", h("div", "row", this.measure, this.activity), this.accuracy),
      panel("Classes", this.census),
    ];
    const right = [
      panel("Accept with a guarantee", this.errors, this.accepted),
      panel("Export", ...exporting, this.exported),
    ];
    const panels = h("div", "panels", h("div", "stack", ...left), h("div", "stack", ...right));
    this.element = h("div", "view", h("h2", "spoken", "What to do next"), this.steps, panels);
  }

  async update() {
    this.#showGuarantee(session.status);
    this.#progress = await api.call("progress", {});
    this.#show();
  }

  #show() {
    const [{ status }, progress] = [session, this.#progress];
    if (!progress) return;
    const { advice, activity, problem, classes } = status;
    const steps = advice.filter(({ step }, place) => step !== "export" || place === 0);
    refill(this.steps, steps, () =>
      steps.map((step, place) => {
        const look = step.step === "export" ? undefined : place ? "" : "primary";
        return h("div", "card stack advice", ...adviceParts(step, look));
      }),
    );
    this.measure.textContent = measureTitle(status);
    refill(this.activity, [activity, problem, classes.length], () => activityLine(status));
    refill(this.accuracy, [status.accuracy, status.basis, progress.history], () =>
      accuracyParts(status, progress),
    );
    refill(this.census, [classes, progress.counts], () => [census(status, progress)]);
    this.#showAcceptance(progress.acceptance);

    const { isExporting, exportProblem, exported } = progress;
    this.exportButton.disabled = isExporting || classes.length < 2;
    refill(this.exported, [isExporting, exportProblem, exported], () => [
      isExporting && h("p", "activity", h("span", "spinner"), "Writing. You can go on labeling."),
      exportProblem && h("p", "notice", `The export failed. ${exportProblem}`),
      ...(exported ? exportParts(exported) : []),
    ]);
  }

  /** @param {SessionStatus} status */
  #showGuarantee(status) {
    const { guarantee, errors } = status;
    refill(this.errors, [errors, guarantee.maxError], () => [errorBounds(status)]);
    // A status from before a click must not take the tick back.
    refill(this.blanking, guarantee, () => {
      this.onlyAccepted.checked = guarantee.isRequired;
      const bound = exactPercent(guarantee.maxError);
      return [`Leave the rows blank that are not accepted at an error of ${bound}`];
    });
  }

  /** @param {AcceptanceLevel[]} levels */
  #showAcceptance(levels) {
    const { maxError, isRequired } = session.status.guarantee;
    const level = levels.find((each) => each.maxError === maxError);
    this.warning.hidden = !isRequired || level?.rows !== 0;
    const idea = "With a model and an audit, this is the share of rows that need no person.";
    refill(this.accepted, [level], () =>
      level ? acceptanceParts(level) : [h("p", "muted", idea)],
    );
  }

  #export() {
    const maxError = this.onlyAccepted.checked ? session.status.guarantee.maxError : null;
    api
      .call("export", { maxError })
      .then(() => this.update())
      .catch(complain);
  }
}

/**
 * @param {string} title
 * @param {...Child} content
 */
function panel(title, ...content) {
  return h("section", "card stack", h("h2", {}, title), ...content);
}

/**
 * @param {SessionStatus} status
 * @param {ProgressReply} progress
 */
function accuracyParts(status, { history }) {
  if (!status.accuracy) return [emptyState("trend", "No estimate yet", status.basis)];
  return [
    accuracyFigure(status),
    history.length > 0 && curve(history),
    h("p", "muted small", status.basis),
  ];
}

/** @param {ExportResult} result */
function exportParts({ summary, files, notes }) {
  const remarks = notes.map((note) => h("p", "muted small", note));
  return [h("p", "small", summary), writtenFiles(files), ...remarks];
}

/** @param {AcceptanceLevel} level */
function acceptanceParts({ share, rows, counts, needed, text }) {
  const audit = h(
    "a",
    { class: "button", href: linkTo("label", { strategy: "audit" }) },
    "Audit rows",
  );
  return [
    h(
      "p",
      {},
      h("span", "figure", percent(share)),
      " ",
      h("span", "muted small", "of the unlabeled rows"),
    ),
    gauge(0, share),
    rows > 0 && h("div", "row small tally", ...countChips(counts)),
    h("p", "muted small", text),
    needed > 0 && h("div", "row", audit),
  ];
}

/**
 * @param {SessionStatus} status
 * @param {ProgressReply} progress
 */
function census(status, { counts }) {
  if (!status.classes.length)
    return h("p", "muted", "A class begins when you type its name for a row.");
  const estimates = new Map(Object.entries(counts));
  const size = (/** @type {string} */ name) => estimates.get(name)?.value ?? 0;
  const classes = status.classes.toSorted(
    (a, b) => size(b.name) - size(a.name) || b.count - a.count,
  );
  const lines = classes.map(({ name, count, color }) => {
    const estimate = estimates.get(name);
    const share = estimate ? estimate.value / (size(classes[0].name) || 1) : 0;
    const cells = [
      h("td", {}, chip(name)),
      h("td", "number", whole(count)),
      h("td", "number", estimate ? whole(estimate.value) : "–"),
      h("td", "number muted", estimate && range(estimate, whole)),
      h("td", {}, estimate && gauge(0, share, color)),
    ];
    return h("tr", {}, ...cells);
  });
  const titles = ["Class", "Labels", "Rows", "Likely", h("span", "spoken", "Share")];
  const head = h("tr", {}, ...titles.map((title) => h("th", { scope: "col" }, title)));
  const caption = h("caption", "spoken", labelCount(status));
  return h("table", "census", caption, h("thead", {}, head), h("tbody", {}, ...lines));
}
