/** What all views share: the status, and taking steps so that each can be undone. */

import { counted } from "../shared/format.js";
import { announce, toast } from "../shared/frame.js";
import { memorize, recall } from "../shared/memory.js";
import { call, complain, save } from "../shared/server.js";

/** @import { About, Card, Choice, Guarantee, Hand, Hits, Screen, Status, Step, Way } from "./types.js" */

const REMEMBERED_STEPS = 200;
const ANSWER_POLL_MS = 150;
/** New at each load, since a duplicated tab inherits its storage but must get its own rows. */
const tab = crypto.getRandomValues(new Uint32Array(2)).join("-");
const stepsKey = `steps ${location.pathname}`;

export const desk = {
  about: /** @type {About} */ ({}),
  status: /** @type {Status} */ ({}),
  /** @type {Step[]} This tab's steps that can be undone, oldest first. They survive a reload. */
  steps: recall(stepsKey, []),
  /** @type {(status: Status) => unknown} */
  onStatus: () => {},
  /** @type {(step: Step) => unknown} */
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

/** @type {Promise<unknown>} */
let lastTask = Promise.resolve();
let tasks = 0;

/** @param {() => unknown} task It runs once those before it have saved, and shown their result. */
function inTurn(task) {
  tasks++;
  lastTask = lastTask
    .then(task)
    .catch(complain)
    .finally(() => tasks--);
  return lastTask;
}

/**
 * Act on the rows on the screen. While an earlier step is under way they are about to change, so
 * the answer is dropped.
 * @param {() => unknown} task
 */
export function answer(task) {
  if (!tasks) inTurn(task);
}

/**
 * Rows that no other tab has. They replace those that this tab held.
 * @param {Way} way
 * @param {{name?: string | null, rows?: number[], skipped?: number[], first?: number[]}} [wishes]
 * @returns {Promise<Hand>}
 */
export function deal(way, wishes = {}) {
  return call("deal", { tab, way, ...wishes });
}

/**
 * @param {number[]} rows
 * @param {string[]} columns To be shown first.
 * @returns {Promise<Card[]>}
 */
export function cardsOf(rows, columns = []) {
  return call("cards", { rows, columns });
}

/**
 * Ask the model, and wait for its answer. Resolves to undefined once that is no longer wanted.
 * @param {"explain" | "describe" | "forecast"} question
 * @param {object} body
 * @param {() => boolean} isWanted
 */
export async function ask(question, body, isWanted) {
  await call(question, { tab, ...body });
  while (isWanted()) {
    const { isWaiting, value } = await call("answer", { tab, question });
    if (!isWaiting) return isWanted() ? value : undefined;
    await new Promise((resolve) => setTimeout(resolve, ANSWER_POLL_MS));
  }
}

/**
 * Label the rows, or take their labels back. Resolves to whether the server took the request.
 * @param {Card[]} cards
 * @param {Choice | null} choice
 * @param {Screen} [screen] Where the rows were dealt.
 * @param {Card[]} others Rows that were marked as not of this class.
 */
export async function label(cards, choice, screen, others = []) {
  const [rows, seen] = [cards.map((card) => card.row), cards.map((card) => card.label)];
  const answers = { rows, seen, rejected: others.map((card) => card.row) };
  const result = await save("label", {
    tab,
    way: screen?.way ?? "chosen",
    ...answers,
    ...named(choice),
  });
  if (!result) return false;
  const { change, name, saved, rejected } = result;
  const all = [...cards, ...others];
  const subject = all.length > 1 ? counted(saved || rejected, "row") : gist(all[0]);
  const deed = !saved ? `Not ${name}` : name === null ? "Label removed" : undefined;
  const step = { change, name, deed, subject, screen };
  if (saved || rejected) remember(step);
  takeStatus(result.status);
  if (saved < cards.length) {
    const lost = counted(cards.length - saved, "row was", "rows were");
    toast(`${lost} labeled by someone else meanwhile, and left as they put it.`);
  } else if (all.length > 1 || name === null) {
    const replaced = cards.filter((card) => name !== null && ![null, name].includes(card.label));
    const parts = [
      saved && `${counted(saved, "row")} ${name === null ? "unlabeled" : `labeled ${name}`}`,
      replaced.length && `${counted(replaced.length, "earlier label")} replaced`,
      rejected && `${counted(rejected, "row")} noted as not ${name}`,
    ];
    toast(parts.filter(Boolean).join(", "), () => undo(step));
  } else announce(deed ?? `Saved as ${name}`);
  return true;
}

/**
 * Label all hits, seen or not.
 * @param {Hits} hits
 * @param {Choice} choice
 * @param {number} replaced How many other labels the person has agreed to replace.
 */
export async function labelAll(hits, choice, replaced) {
  const result = await save("label_all", { tab, ...hits, ...named(choice), n_replaced: replaced });
  if (!result) return;
  const subject = counted(result.saved, "row");
  if (result.saved) confirm(result, { subject }, `${subject} labeled ${result.name}`);
  else toast("No label has changed.");
}

/**
 * Resolves to the class's name from now on, or to undefined if that could not be saved.
 * @param {string} old
 * @param {string} name
 * @returns {Promise<string | undefined>}
 */
export async function rename(old, name) {
  const result = await save("rename", { tab, old, name });
  if (result) confirm(result, { subject: `All of ${old}` }, `${old} is now ${result.name}`);
  return result?.name;
}

/** @param {string} name Resolves to whether its labels were taken back. */
export async function retire(name) {
  const result = await save("retire", { tab, name });
  if (!result) return false;
  const text = `${counted(result.saved, "row")} of ${name} now wait for a new label`;
  confirm(result, { deed: "Retired", subject: `All of ${name}` }, text);
  return true;
}

/**
 * Note that rows are passed over, so that an undo brings them back. The next deal tells the server.
 * @param {Card[]} cards
 * @param {Screen} screen
 */
export function noteSkip(cards, screen) {
  const subject = cards.length > 1 ? counted(cards.length, "row") : gist(cards[0]);
  remember({ name: null, deed: "Skipped", subject, screen });
}

/**
 * @param {Way} way
 * @param {number[] | null} rows Null for all.
 */
export async function unskip(way, rows) {
  takeStatus(await call("unskip", { tab, way, rows }));
}

/** @param {Step} [named] By default the last step, once all that are under way have ended. */
export function undo(named) {
  return inTurn(async () => {
    const step = named ?? desk.steps.at(-1);
    if (!step || !desk.steps.includes(step)) return;
    const { change, screen, deed, name, subject } = step;
    let hasEffect = true;
    if (change === undefined && screen) await unskip(screen.way, screen.rows);
    else {
      const result = await save("undo", { tab, change });
      if (!result) return;
      hasEffect = result.rows.length > 0;
      takeStatus(result.status);
    }
    keep(desk.steps.filter((other) => other !== step));
    const text = `Undone: ${subject} (${deed ?? name})`;
    toast(hasEffect ? text : `${subject}: that has been changed again since.`);
    await desk.onUndo(hasEffect ? step : { ...step, screen: undefined });
  });
}

/** @param {Partial<Guarantee>} wishes Choosing a bound means wanting it in the export. */
export async function chooseGuarantee(wishes) {
  const { maxError, isRequired } = { ...desk.status.guarantee, isRequired: true, ...wishes };
  const status = await save("choose_guarantee", {
    tab,
    max_error: maxError,
    is_required: isRequired,
  });
  takeStatus(status ?? desk.status);
}

/** @param {number} n */
export async function startAudit(n) {
  const status = await save("start_audit", { tab, n });
  if (status) takeStatus(status);
}

/** @param {string | null} name */
export function classNamed(name) {
  return desk.status.classes.find((known) => known.name === name);
}

/** @param {Choice | null} choice */
function named(choice) {
  return { name: choice?.name ?? null, is_known: choice !== null && !choice.isNew };
}

/**
 * @param {{change: number, name: string | null, status: Status}} result
 * @param {{subject: string, deed?: string}} words
 * @param {string} text
 */
function confirm({ change, name, status }, words, text) {
  const step = { change, name, ...words };
  remember(step);
  takeStatus(status);
  toast(text, () => undo(step));
}

/** @param {Status} status Answers may overtake each other; the older one is dropped. */
function takeStatus(status) {
  if (status.serial < desk.status.serial) return;
  desk.status = status;
  desk.onStatus(status);
}

/** @param {Step} step */
function remember(step) {
  keep([...desk.steps, step].slice(-REMEMBERED_STEPS));
}

/** @param {Step[]} steps */
function keep(steps) {
  desk.steps = steps;
  memorize(stepsKey, steps);
}

/** @param {Card} card */
function gist(card) {
  return card.texts[0]?.[1].slice(0, 60) ?? `Row ${card.number}`;
}
