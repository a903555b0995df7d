/** What all views share: the status, and changing labels so that each change can be undone. */

import { counted } from "../shared/format.js";
import { announce, toast } from "../shared/frame.js";
import { memorize, recall } from "../shared/memory.js";
import { call, complain, save } from "../shared/server.js";

/** @import { About, Card, Hand, Status, Way } from "./types.js" */
/** @typedef {{id: number, name: string | null, subject: string}} Change */

const REMEMBERED_CHANGES = 200;
/** New at each load, since a duplicated tab inherits its storage but must get its own rows. */
const tab = crypto.getRandomValues(new Uint32Array(2)).join("-");
const changesKey = `changes ${location.pathname}`;

export const desk = {
  about: /** @type {About} */ ({}),
  status: /** @type {Status} */ ({}),
  /** @type {Change[]} This tab's changes that are on disk, oldest first. They survive a reload. */
  changes: recall(changesKey, []),
  /** @type {(status: Status) => unknown} */
  onStatus: () => {},
  /** @type {(rows: number[]) => unknown} */
  onUndo: () => {},
};

export async function openDesk() {
  desk.about = await call("about");
  await refreshStatus();
  addEventListener("pagehide", () => navigator.sendBeacon("api/leave", JSON.stringify({ tab })));
}

export async function refreshStatus() {
  takeStatus(await call("status", { tab }));
}

/**
 * Rows that no other tab has. They replace those that this tab held.
 * @param {Way} way
 * @param {{name?: string | null, rows?: number[], skipped?: number[], first?: number}} [wishes]
 * @returns {Promise<Hand>}
 */
export function deal(way, wishes = {}) {
  return call("deal", { tab, way, ...wishes });
}

/**
 * @param {number[]} rows
 * @returns {Promise<Card[]>}
 */
export function cardsOf(rows) {
  return call("cards", { rows });
}

/**
 * Label the rows, or take their labels back. Resolves to whether the server took the request.
 * @param {Card[]} cards
 * @param {string | null} name
 * @param {Way} way
 * @param {Card[]} others Rows that were marked as not of this class.
 */
export async function label(cards, name, way, others = []) {
  const [rows, seen] = [cards.map((card) => card.row), cards.map((card) => card.label)];
  const rejected = others.map((card) => card.row);
  const result = await save("label", { tab, rows, name, seen, way, rejected });
  if (!result) return false;
  const subject = cards.length > 1 ? counted(result.saved, "row") : gist(cards[0]);
  if (result.saved) remember({ id: result.change, name: result.name, subject });
  takeStatus(result.status);
  if (result.saved < cards.length) {
    const lost = counted(cards.length - result.saved, "row was", "rows were");
    toast(`${lost} labeled by someone else meanwhile, and left as they put it.`);
  } else if (cards.length > 1 || name === null) {
    const outcome = name === null ? "unlabeled" : `labeled ${result.name}`;
    toast(`${counted(cards.length, "row")} ${outcome}`, undo);
  } else announce(`Saved as ${result.name}`);
  return true;
}

/**
 * Resolves to the class's name from now on, or to undefined if that could not be saved.
 * @param {string} old
 * @param {string} name
 * @returns {Promise<string | undefined>}
 */
export async function rename(old, name) {
  const result = await save("rename", { tab, old, name });
  if (!result) return undefined;
  remember({ id: result.change, name: result.name, subject: `All of ${old}` });
  takeStatus(result.status);
  toast(`${old} is now ${result.name}`, undo);
  return result.name;
}

let isUndoing = false;

export async function undo() {
  const last = desk.changes.at(-1);
  if (!last || isUndoing) return;
  isUndoing = true;
  const result = await save("undo", { tab, change: last.id });
  if (result) {
    keep(desk.changes.filter((change) => change !== last));
    takeStatus(result.status);
    toast(result.rows.length ? `Undone: ${last.subject}` : "That has been changed again since.");
    await Promise.resolve(desk.onUndo(result.rows)).catch(complain);
  }
  isUndoing = false;
}

/** @param {string | null} name */
export function classNamed(name) {
  return desk.status.classes.find((known) => known.name === name);
}

/** @param {Status} status Answers may overtake each other; the older one is dropped. */
function takeStatus(status) {
  if (status.version < desk.status.version) return;
  desk.status = status;
  desk.onStatus(status);
}

/** @param {Change} change */
function remember(change) {
  keep([...desk.changes, change].slice(-REMEMBERED_CHANGES));
}

/** @param {Change[]} changes */
function keep(changes) {
  desk.changes = changes;
  memorize(changesKey, changes);
}

/** @param {Card} card */
function gist(card) {
  return card.texts[0]?.[1].slice(0, 60) ?? `Row ${card.number}`;
}
