/** What stands in place of a row before and after an audit: its forecast, and its end. */

import { fill, h, refill } from "../../shared/dom.js";
import { counted, whole } from "../../shared/format.js";
import { complain, messageOf } from "../../shared/server.js";
import { button, emptyState } from "../../shared/widgets.js";
import { linkTo } from "../links.js";
import { answer, ask, chooseGuarantee, session, startAudit, tab, unskip } from "../session.js";
import { errorBounds } from "../summary.js";

/** @import { AuditCount, ForecastAnswer, SessionStatus } from "../messages.js" */

export class AuditPanel {
  element = h("div", "audit");
  /** The size of the audit when the person asked to add to it. */
  #extends = 0;

  /** @param {SessionStatus} status */
  update(status) {
    const { audit, guarantee, errors } = status;
    if (audit.waiting) {
      const text = "Its last rows may be open in another tab.";
      refill(this.element, "waiting", () => [emptyState("spinner", "The audit goes on", text)]);
    } else if (audit.drawn > this.#extends) refill(this.element, audit, () => [this.#end(audit)]);
    else {
      const canLearn = status.classes.length > 1;
      refill(this.element, [guarantee.maxError, errors, canLearn], () => this.#forecast(status));
    }
  }

  /** @param {AuditCount} audit */
  #end({ drawn, done, skipped }) {
    const elsewhere = drawn - done - skipped;
    const text = [
      `${whole(done)} of its ${counted(drawn, "row")} are answered.`,
      skipped && `You skipped ${whole(skipped)}, and a skipped row counts as an error.`,
      elsewhere && `${counted(elsewhere, "row")} went out in a batch.`,
    ];
    const more = () => {
      this.#extends = drawn;
      this.update(session.status);
    };
    const actions = [
      h("a", { class: "button primary", href: linkTo("progress") }, "See the result"),
      skipped > 0
        ? button("", () => unskip("audit", null).catch(complain), "Answer the skipped rows")
        : button("", more, "Audit more rows"),
    ];
    const title = "The audit is done";
    return emptyState("check", title, text.filter(Boolean).join(" "), h("div", "row", ...actions));
  }

  /** @param {SessionStatus} status */
  #forecast(status) {
    const result = h("div", { class: "stack", role: "status" });
    fill(result, h("p", "activity", h("span", "spinner"), "Working out what it will yield"));
    ask("forecast", { tab, maxError: status.guarantee.maxError }, () => result.isConnected)
      .then((forecast) => forecast && fill(result, ...forecastParts(forecast)))
      .catch((error) => fill(result, h("p", "notice", messageOf(error))));
    const idea =
      "You label rows drawn at random, with the guess hidden. They show how accurate the model " +
      "is, and how many of its answers can be accepted with a guarantee.";
    return [
      h("h2", "title", "Before the audit"),
      h("p", "muted", idea),
      errorBounds(status),
      result,
    ];
  }
}

/** @param {ForecastAnswer} forecast */
function forecastParts({ rows, text, isAdvised }) {
  const start = () =>
    answer(async () => {
      await chooseGuarantee({});
      await startAudit(rows);
    });
  const title = `Audit ${counted(rows, "row")}${isAdvised ? "" : " anyway"}`;
  const label = h("a", { class: "button primary", href: linkTo("label") }, "Label rows first");
  const canStart = rows > 0 && session.status.classes.length > 1;
  return [
    h("p", isAdvised ? "" : "notice", text),
    h(
      "div",
      "row",
      !isAdvised && label,
      canStart && button(isAdvised ? "primary" : "", start, title),
    ),
  ];
}
