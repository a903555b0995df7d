/** The questions that come before a change to many labels. */

import { h } from "../shared/dom.js";
import { counted } from "../shared/format.js";
import { showDialog } from "../shared/widgets.js";
import { fold, MAX_NAME } from "./picker.js";
import { api, classNamed, session } from "./session.js";

/** @import { Hits } from "./messages.js" */

/** @param {string} old Resolves to the new name, if one is given. */
export async function askNewName(old) {
  const effect = h("p", { class: "muted small", role: "status" });
  const field = classField("New name", old, (other) => {
    effect.textContent =
      other && other !== old
        ? `This merges its ${counted(classNamed(old)?.count ?? 0, "label")} into ${other}.`
        : "To merge two classes, give this one the name of the other.";
  });
  const isConfirmed = showDialog(`Rename ${old}`, [...field.parts, effect], "Save");
  field.input.select();
  return (await isConfirmed) && field.input.value.trim() !== old ? field.input.value : undefined;
}

/** @param {string} name Resolves to whether it is to be retired. */
export function askToRetire(name) {
  const text =
    `Its ${counted(classNamed(name)?.count ?? 0, "label")} will be taken back, and those rows ` +
    "come again one by one. Give them new classes to split it, or other classes to give it up.";
  return showDialog(`Split or retire ${name}`, [h("p", {}, text)], "Label them again");
}

/** @param {Hits} hits Resolves to their class and how many labels it replaces, if it is given. */
export async function askToLabelAll(hits) {
  const { unlabeled, labels } = await api.call("tally", hits);
  const replace = h("input", { type: "checkbox" });
  const replaceText = h("span");
  const offer = h("label", "row small", replace, replaceText);
  const effect = h("p", { class: "muted small", role: "status" });
  let others = 0;
  const field = classField("Class", "", (known, typed) => {
    others = labels.reduce((sum, [name, count]) => sum + (name === known ? 0 : count), 0);
    offer.hidden = !others;
    replaceText.textContent = `Also replace ${counted(others, "earlier label")}`;
    const name = known ?? (typed ? `the new class ${typed}` : "this class");
    effect.textContent = `This gives ${name} to ${counted(unlabeled, "unlabeled row")}, also to those that you have not read.`;
  });
  if (!(await showDialog("Label all", [...field.parts, effect, offer], "Label all"))) return;
  const name = field.known() ?? field.input.value;
  return { choice: { name, isNew: !field.known() }, replaced: replace.checked ? others : 0 };
}

/**
 * @param {string} title
 * @param {string} value
 * @param {(known: string | undefined, typed: string) => unknown} onInput
 */
function classField(title, value, onInput) {
  const names = session.status.classes.map(({ name }) => name);
  const options = h("datalist", { id: "classes" }, ...names.map((value) => h("option", { value })));
  const attributes = { value, list: "classes", required: true, maxlength: MAX_NAME };
  const input = h("input", { class: "field", autocomplete: "off", ...attributes });
  const known = () => names.find((name) => fold(name) === fold(input.value.trim()));
  const tell = () => onInput(known(), input.value.trim());
  input.addEventListener("input", tell);
  tell();
  return { parts: [h("label", "stack", title, input), options], input, known };
}
