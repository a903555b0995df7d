/** Small parts of both pages. */

import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */

/**
 * @param {string} look Classes besides "button".
 * @param {() => unknown} onclick
 * @param {...Child} children
 */
export function button(look, onclick, ...children) {
  return h("button", { class: `button ${look}`, type: "button", onclick }, ...children);
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(name, label, onclick) {
  const attributes = { class: "button quiet square", type: "button", title: label, onclick };
  return h("button", { ...attributes, "aria-label": label }, icon(name));
}

/** @param {string} name A key, shown on the control that it works. */
export function keycap(name) {
  return h("kbd", { "aria-hidden": true }, name);
}

/** @param {string | undefined} color */
export function swatch(color) {
  return h("span", { class: "swatch", style: color ? { "--color": color } : {} });
}

/**
 * A row of buttons of which one is pressed.
 * @template Value
 * @param {string} label
 * @param {[Value, ...Child[]][]} options
 * @param {Value} current
 * @param {(value: Value) => unknown} onChoose
 */
export function segmented(label, options, current, onChoose) {
  const buttons = options.map(([value, ...children]) =>
    h("button", { type: "button", onclick: () => onChoose(value) }, ...children),
  );
  /** @param {Value} chosen */
  function press(chosen) {
    for (const [place, [value]] of options.entries()) {
      buttons[place].ariaPressed = String(value === chosen);
    }
  }
  /**
   * @param {Value} value
   * @param {boolean} isOffered
   */
  function offer(value, isOffered) {
    buttons[options.findIndex(([own]) => own === value)].hidden = !isOffered;
  }
  press(current);
  const element = h("div", { class: "segmented", role: "group", "aria-label": label }, ...buttons);
  return { element, press, offer };
}

/**
 * What stands in the place of content that is not there.
 * @param {IconName | "spinner"} picture
 * @param {string} title
 * @param {string} [text]
 * @param {Child} [action]
 */
export function emptyState(picture, title, text, action) {
  return h(
    "div",
    { class: "empty", role: "status" },
    picture === "spinner" ? h("span", "spinner") : icon(picture),
    h("h2", {}, title),
    text && h("p", {}, text),
    action,
  );
}

/**
 * Show a modal dialog. Resolves to whether it was confirmed.
 * @param {string} title
 * @param {Child[]} content
 * @param {string} [confirm] The text of the button that confirms; without it there is only Close.
 * @returns {Promise<boolean>}
 */
export function showDialog(title, content, confirm) {
  const buttons = h(
    "div",
    "row push",
    button("", () => dialog.close(), confirm ? "Cancel" : "Close"),
    confirm && h("button", { class: "button primary", value: "yes" }, confirm),
  );
  const heading = h("h2", {}, title);
  const form = h("form", { class: "stack", method: "dialog" }, heading, ...content, buttons);
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": title }, form);
  // The second click of two lands on the backdrop, and would take the focus from the field.
  dialog.addEventListener(
    "mousedown",
    (event) => event.target === dialog && event.preventDefault(),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}

/** @param {string[]} paths The files that an export wrote. */
export function writtenFiles(paths) {
  return h("ul", "written", ...paths.map((path) => h("li", {}, h("code", {}, path))));
}
