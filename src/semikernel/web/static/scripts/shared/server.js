/** Talking to the server. Links are relative, and so carry the token that is in the page's path. */

import { showConnection, showSaving, toast } from "./frame.js";

/** A server that takes longer than this over one request counts as lost. */
const PATIENCE_MS = 30_000;
export const NO_ANSWER = "The server does not answer.";

/**
 * The actions of one page. Their types come from Python, by way of the page's messages.d.ts.
 * @template {Record<string, {request: object, reply: unknown}>} Actions
 */
export class Api {
  /**
   * Call an action. Rejects with a sentence for the person.
   * @template {keyof Actions & string} Name
   * @param {Name} name
   * @param {Actions[Name]["request"]} body
   * @returns {Promise<Actions[Name]["reply"]>}
   */
  async call(name, body) {
    const response = await request(`api/${name}`, { method: "POST", body: JSON.stringify(body) });
    return response.json();
  }

  /**
   * Call an action that writes to disk. If that fails, the page says so and the result is undefined.
   * @template {keyof Actions & string} Name
   * @param {Name} name
   * @param {Actions[Name]["request"]} body
   */
  async save(name, body) {
    showSaving("saving");
    try {
      const reply = await this.call(name, body);
      showSaving("saved");
      return reply;
    } catch (error) {
      showSaving("failed", messageOf(error));
      return undefined;
    }
  }

  /**
   * Call an action while the page is being closed, which would cancel an ordinary request.
   * @template {keyof Actions & string} Name
   * @param {Name} name
   * @param {Actions[Name]["request"]} body
   */
  sendBeacon(name, body) {
    navigator.sendBeacon(`api/${name}`, JSON.stringify(body));
  }
}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
export async function request(path, options = {}) {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(path, { ...options, signal }).catch(() => null);
  // A server that was started anew on this port has another token.
  showConnection(response !== null && response.status !== 403);
  if (!response || response.status === 403) throw new Error(NO_ANSWER);
  if (response.ok) return response;
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

/**
 * Run `task` again and again, each time `delay()` milliseconds after the last has ended.
 * @param {() => Promise<unknown>} task
 * @param {() => number} delay
 */
export async function poll(task, delay) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, delay()));
    await task().catch(complain);
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {unknown} error A lost server has its own banner, so it gets no toast. */
export function complain(error) {
  if (messageOf(error) !== NO_ANSWER) toast(messageOf(error));
}
