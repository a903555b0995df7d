/** What surrounds both pages: the masthead, the state of saving, messages and the theme. */

import { fill, h, refill } from "./dom.js";
import { icon } from "./icons.js";
import { memorize, recall } from "./memory.js";
import { button, iconButton, showDialog } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @typedef {[keys: string[], meaning: string][]} Shortcuts */

const TOAST_MS = 7000;

export const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const saving = h("span", "saving");
const alarm = h("div", { class: "alarm", role: "alert" });
const message = h("div", "toast");
const spoken = h("div", { class: "spoken", role: "status" });
let [isConnected, saveFailure, toastTimer] = [true, "", 0];

main.before(alarm);
main.after(h("aside", { "aria-label": "Messages" }, message, spoken));
document.documentElement.dataset.theme = recall("theme", "", "localStorage");

/**
 * @param {{name: string, detail: string, store: string, shortcuts: Shortcuts}} about
 * @param {Child} [navigation]
 */
export function showMasthead({ name, detail, store, shortcuts }, navigation) {
  document.title = `${name} · semikernel`;
  saving.title = `Your work is kept in ${store}`;
  const help = () => showHelp(shortcuts, store);
  const logo = h("img", { src: "icon.svg", alt: "semikernel", width: 26, height: 26 });
  const title = h("span", "clip", name, h("span", "muted", ` · ${detail}`));
  const tools = [
    iconButton("keyboard", "Keys", help),
    iconButton("theme", "Switch between light and dark", switchTheme),
  ];
  const parts = [h("h1", {}, logo, title), navigation, h("div", "tools", saving, ...tools)];
  alarm.before(h("header", "masthead", ...parts));
  onKey((event) => event.key === "?" && help());
  showSaving("saved");
}

/**
 * Handle keys that are meant for no field or dialog. A truthy result uses up the key.
 * @param {(event: KeyboardEvent) => unknown} handle
 */
export function onKey(handle) {
  document.addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    const isTyping = target.matches("select, input:not([type=range], [type=checkbox])");
    if (event.defaultPrevented || isTyping || document.querySelector("dialog")) return;
    if (handle(event)) event.preventDefault();
  });
}

/** @param {KeyboardEvent} event */
export function isPlain(event) {
  return event.getModifierState("AltGraph") || !(event.ctrlKey || event.metaKey || event.altKey);
}

/**
 * Whether it is Ctrl with a letter. A layout without Latin letters has them where QWERTY has.
 * @param {KeyboardEvent} event
 * @param {string} letter
 */
export function isShortcut(event, letter) {
  const isLatin = /^[\p{ASCII}\p{Script=Latin}]+$/u.test(event.key);
  const pressed = isLatin ? event.key : event.code.replace("Key", "");
  const isHeld = (event.ctrlKey || event.metaKey) && !event.shiftKey && !event.altKey;
  return isHeld && pressed.toLowerCase() === letter;
}

/** @param {KeyboardEvent} event The digit on the key. AZERTY would type that only with Shift. */
export function digitOf(event) {
  if (/^\d$/.test(event.key)) return event.key;
  const isBare = !event.shiftKey && !event.getModifierState("AltGraph");
  return isBare ? /^Digit(\d)$/.exec(event.code)?.[1] : undefined;
}

/** @param {KeyboardEvent} event Safari ends a composition first, and then sends its Enter as 229. */
export function isComposing(event) {
  return event.isComposing || event.keyCode === 229;
}

/**
 * @param {"saving" | "saved" | "failed"} state
 * @param {string} reason
 */
export function showSaving(state, reason = "") {
  const [picture, text] = {
    saving: [h("span", "busy"), "Saving"],
    saved: [icon("check"), "Saved"],
    failed: [icon("alert"), "Not saved"],
  }[state];
  fill(saving, picture, text);
  saving.classList.toggle("failed", state === "failed");
  if (state !== "saving") saveFailure = reason;
  showAlarm();
}

/** @param {boolean} isAnswering */
export function showConnection(isAnswering) {
  isConnected = isAnswering;
  showAlarm();
}

/**
 * A passing message, which may offer to undo what it tells of.
 * @param {string} text
 * @param {() => unknown} [undo]
 */
export function toast(text, undo) {
  const onclick = () => {
    fill(message);
    undo?.();
  };
  fill(message, text, undo && h("button", { type: "button", onclick }, "Undo"));
  announce(text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(message), TOAST_MS);
}

/** @param {string} text For a screen reader to say. */
export function announce(text) {
  spoken.textContent = text;
}

function showAlarm() {
  refill(alarm, [isConnected, saveFailure], () => {
    if (isConnected && !saveFailure) return [];
    const [title, text] = isConnected
      ? ["Your last change was not saved.", `${saveFailure} All earlier work is safe.`]
      : [
          "The server does not answer, so nothing more can be saved.",
          "All earlier work is safe. Start semikernel again, and open the link that it prints.",
        ];
    const dismiss = isConnected && button("push", () => showSaving("saved"), "Dismiss");
    return [icon("alert"), h("p", {}, h("strong", {}, title), ` ${text}`), dismiss];
  });
}

/**
 * @param {Shortcuts} shortcuts
 * @param {string} store
 */
function showHelp(shortcuts, store) {
  const lines = shortcuts.flatMap(([keys, meaning]) => [
    h("dt", {}, ...keys.map((key) => h("kbd", {}, key))),
    h("dd", {}, meaning),
  ]);
  const kept = h("p", "muted small", "Each step is saved at once, in ", h("code", {}, store));
  return showDialog("Keys", [h("dl", "keys", ...lines), kept]);
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  memorize("theme", root.dataset.theme, "localStorage");
}
