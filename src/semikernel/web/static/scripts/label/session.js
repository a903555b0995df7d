/** What all views share: the status, and taking steps so that each can be undone. */

import { counted } from "../shared/format.js";
import { announce, toast } from "../shared/frame.js";
import { memorize, recall } from "../shared/memory.js";
import { Api, complain } from "../shared/server.js";

/** @import { Actions, Card, ChangeReply, ChosenGuarantee, Hits, QuestionName } from "./messages.js" */
/** @import { SampleRequest, SessionInfo, SessionStatus, Strategy } from "./messages.js" */

/** @typedef {{name: string, isNew?: boolean}} Choice A class, as a person gave it. */

/**
 * @typedef {object} Screen The rows that were shown for a step, which an undo shows again.
 * @property {Strategy} strategy
 * @property {number[]} rows
 * @property {string | null} name The class that they were sampled for.
 * @property {number[]} [marked]
 */

/**
 * @typedef {object} Step Something that this tab did, and can undo.
 * @property {number} [change] Its number in the store. A skip has none.
 * @property {string | null} name The class that was given.
 * @property {string} [deed] What was done, if not that.
 * @property {string} subject
 * @property {Screen} [screen]
 */

const REMEMBERED_STEPS = 200;
const ANSWER_POLL_MS = 150;
/** New at each load, since a duplicated tab inherits its storage but must get its own rows. */
export const tab = crypto.getRandomValues(new Uint32Array(2)).join("-");
const stepsKey = `steps ${location.pathname}`;

/** @type {Api<Actions>} */
export const api = new Api();

export const session = {
  about: /** @type {SessionInfo} */ ({}),
  status: /** @type {SessionStatus} */ ({}),
  /** @type {Step[]} This tab's steps that can be undone, oldest first. They survive a reload. */
  steps: recall(stepsKey, []),
  /** @type {(status: SessionStatus) => unknown} */
  onStatus: () => {},
  /** @type {(step: Step) => unknown} */
  onUndo: () => {},
};

export async function openSession() {
  session.about = await api.call("about", {});
  await refreshStatus();
  addEventListener("pagehide", () => api.sendBeacon("leave", { tab }));
}

export async function refreshStatus() {
  takeStatus(await api.call("status", { tab }));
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
 * @param {Omit<SampleRequest, "tab">} request
 */
export function sample(request) {
  return api.call("sample", { tab, ...request });
}

/**
 * @param {number[]} rows
 * @param {string[]} columns To be shown first.
 */
export function cardsOf(rows, columns = []) {
  return api.call("cards", { rows, columns });
}

/**
 * Ask the model, and wait for its answer. Resolves to null once that is no longer wanted.
 * @template {QuestionName} Question
 * @param {Question} question
 * @param {Actions[Question]["request"]} request
 * @param {() => boolean} isWanted
 */
export async function ask(question, request, isWanted) {
  await api.call(question, request);
  while (isWanted()) {
    const reply = await api.call("answer", { tab, question });
    if (reply[question] !== null) return isWanted() ? reply[question] : null;
    await new Promise((resolve) => setTimeout(resolve, ANSWER_POLL_MS));
  }
  return null;
}

/**
 * Label the rows, or take their labels back. Resolves to whether the server took the request.
 * @param {Card[]} cards
 * @param {Choice | null} choice
 * @param {Screen} [screen] Where the rows were sampled.
 * @param {Card[]} others Rows that were marked as not of this class.
 */
export async function label(cards, choice, screen, others = []) {
  const result = await api.save("label", {
    tab,
    rows: cards.map((card) => card.row),
    name: choice?.name ?? null,
    seen: cards.map((card) => card.label),
    strategy: screen?.strategy ?? "chosen",
    rejected: others.map((card) => card.row),
    isKnown: choice !== null && !choice.isNew,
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
  const result = await api.save("label_all", {
    tab,
    name: choice.name,
    hits,
    nReplaced: replaced,
    isKnown: !choice.isNew,
  });
  if (!result) return;
  const subject = counted(result.saved, "row");
  if (result.saved) confirm(result, { subject }, `${subject} labeled ${result.name}`);
  else toast("No label has changed.");
}

/**
 * Resolves to the class's name from now on, or to undefined if that could not be saved.
 * @param {string} old
 * @param {string} name
 */
export async function rename(old, name) {
  const result = await api.save("rename", { tab, old, name });
  if (result) confirm(result, { subject: `All of ${old}` }, `${old} is now ${result.name}`);
  return result?.name;
}

/** @param {string} name Resolves to whether its labels were taken back. */
export async function retire(name) {
  const result = await api.save("retire", { tab, name });
  if (!result) return false;
  const text = `${counted(result.saved, "row")} of ${name} now wait for a new label`;
  confirm(result, { deed: "Retired", subject: `All of ${name}` }, text);
  return true;
}

/**
 * Note that rows are passed over, so that an undo brings them back. The next sample tells the server.
 * @param {Card[]} cards
 * @param {Screen} screen
 */
export function noteSkip(cards, screen) {
  const subject = cards.length > 1 ? counted(cards.length, "row") : gist(cards[0]);
  remember({ name: null, deed: "Skipped", subject, screen });
}

/**
 * @param {Strategy} strategy
 * @param {number[] | null} rows Null for all.
 */
export async function unskip(strategy, rows) {
  takeStatus(await api.call("unskip", { tab, strategy, rows }));
}

/** @param {Step} [named] By default the last step, once all that are under way have ended. */
export function undo(named) {
  return inTurn(async () => {
    const step = named ?? session.steps.at(-1);
    if (!step || !session.steps.includes(step)) return;
    const { change, screen, deed, name, subject } = step;
    let hasEffect = true;
    if (change !== undefined) {
      const result = await api.save("undo", { tab, change });
      if (!result) return;
      hasEffect = result.rows.length > 0;
      takeStatus(result.status);
    } else if (screen) await unskip(screen.strategy, screen.rows);
    keep(session.steps.filter((other) => other !== step));
    const text = `Undone: ${subject} (${deed ?? name})`;
    toast(hasEffect ? text : `${subject}: that has been changed again since.`);
    await session.onUndo(hasEffect ? step : { ...step, screen: undefined });
  });
}

/** @param {Partial<ChosenGuarantee>} changes Choosing a bound means wanting it in the export. */
export async function chooseGuarantee(changes) {
  const { maxError, isRequired } = { ...session.status.guarantee, isRequired: true, ...changes };
  const status = await api.save("choose_guarantee", { tab, maxError, isRequired });
  takeStatus(status ?? session.status);
}

/** @param {number} n */
export async function startAudit(n) {
  const status = await api.save("start_audit", { tab, n });
  if (status) takeStatus(status);
}

/** @param {string | null} name */
export function classNamed(name) {
  return session.status.classes.find((known) => known.name === name);
}

/**
 * @param {ChangeReply} result
 * @param {{subject: string, deed?: string}} words
 * @param {string} text
 */
function confirm({ change, name, status }, words, text) {
  const step = { change, name, ...words };
  remember(step);
  takeStatus(status);
  toast(text, () => undo(step));
}

/** @param {SessionStatus} status Answers may overtake each other; the older one is dropped. */
function takeStatus(status) {
  if (status.serial < session.status.serial) return;
  session.status = status;
  session.onStatus(status);
}

/** @param {Step} step */
function remember(step) {
  keep([...session.steps, step].slice(-REMEMBERED_STEPS));
}

/** @param {Step[]} steps */
function keep(steps) {
  session.steps = steps;
  memorize(stepsKey, steps);
}

/** @param {Card} card */
function gist(card) {
  return card.texts[0]?.[1].slice(0, 60) ?? `Row ${card.number}`;
}
