/** What is said above the row that is being labeled: of its queue, and of the row itself. */

import { h } from "../../shared/dom.js";
import { counted, range, whole } from "../../shared/format.js";
import { button } from "../../shared/widgets.js";
import { openRow } from "../details.js";
import { chip } from "../rows.js";
import { gauge } from "../summary.js";

/** @import { AuditCount, Card, RemainingRows, Strategy } from "../messages.js" */

/** @param {AuditCount} audit */
export function auditCount({ done, drawn }) {
  const count = h("span", "number", `${whole(done)} of ${counted(drawn, "row")} done`);
  return [count, gauge(0, done / drawn)];
}

/**
 * @param {RemainingRows | null} left
 * @param {number} unlabeled
 */
export function leftInWords(left, unlabeled) {
  if (!left) return "Working out how many are left…";
  const { name, value, high, caveat } = left;
  const likely = range(left, whole);
  const count =
    value !== null
      ? `About ${whole(value)} more of ${name} are left${likely && `, likely ${likely}`}.`
      : high < unlabeled && `At most about ${whole(high)} more of ${name} are left.`;
  return [count, caveat].filter(Boolean).join(" ");
}

/**
 * @param {Card} card
 * @param {Strategy} strategy
 */
export function heading(card, strategy) {
  const { label, former, rejected, isAudit } = card;
  const doubt = strategy === "wrong" && h("span", "muted", "but the other labels speak against it");
  return h(
    "div",
    "row small",
    h("h2", "eyebrow", `Row ${card.number}`),
    h("span", "push"),
    former !== null && h("span", "badge clip", `Was ${former}`),
    ...(isAudit ? [] : rejected).map((name) => h("span", "badge clip", `Not ${name}`)),
    label !== null && h("span", "row", h("span", "muted", "Labeled"), chip(label), doubt),
    isAudit
      ? h("span", "badge", "Audit: drawn at random, and the guess is hidden")
      : card.guesses.length > 0 && button("quiet slim", () => openRow(card), "Why?"),
  );
}
