/** The labels given so far, by class; and renaming or merging classes. */

import { h, refill } from "../../shared/dom.js";
import { counted, whole } from "../../shared/format.js";
import { icon } from "../../shared/icons.js";
import { call, complain } from "../../shared/server.js";
import { button, emptyState, showDialog } from "../../shared/widgets.js";
import { classNamed, desk, rename } from "../desk.js";
import { linkTo } from "../links.js";
import { chip } from "../rows.js";
import { Sheet } from "../sheet.js";

/** @import { Status } from "../types.js" */

export class ReviewView {
  /** @param {URLSearchParams} wishes */
  constructor(wishes) {
    this.name = classNamed(wishes.get("name"))?.name ?? null;
    this.classes = h("nav", { class: "card classes", "aria-label": "Classes" });
    this.sheet = new Sheet({ offersOneByOne: false, onChange: () => this.#load() });
    const { name } = this;
    const top = h(
      "div",
      "row",
      h("h2", "title clip", name === null ? "All labels, latest first" : chip(name)),
      name !== null && button("push", () => askNewName(name), icon("pencil"), "Rename or merge"),
    );
    const start = h("a", { class: "button primary", href: linkTo("label") }, "Label rows");
    const text = "They will be listed here, to be corrected, and their classes renamed or merged.";
    this.element = desk.status.labeled
      ? h("div", "view review", this.classes, h("div", "stack", top, this.sheet.element))
      : h("div", "view", emptyState("tag", "No labels yet", text, start));
    this.sheet.showInstead(emptyState("spinner", "Gathering the labels"));
    this.#load().catch(complain);
  }

  /** @param {Status} status */
  update({ classes, labeled }) {
    /**
     * @param {string | null} name
     * @param {number} count
     */
    const line = (name, count) =>
      h(
        "a",
        { href: linkTo("review", { name }), "aria-current": name === this.name ? "true" : null },
        name === null ? "All labels" : chip(name),
        h("span", "muted small number push", whole(count)),
      );
    refill(this.classes, classes, () => [
      line(null, labeled),
      ...classes.map(({ name, count }) => line(name, count)),
    ]);
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    return this.sheet.handleKey(event);
  }

  undone() {
    return this.#load();
  }

  async #load() {
    const rows = await call("labeled", { name: this.name });
    if (rows.length) await this.sheet.reload(rows);
    else this.sheet.showInstead(emptyState("tag", "No row has this label now"));
  }
}

/** @param {string} old */
async function askNewName(old) {
  const others = desk.status.classes.filter(({ name }) => name !== old);
  const options = h(
    "datalist",
    { id: "others" },
    ...others.map(({ name }) => h("option", { value: name })),
  );
  const input = h("input", {
    class: "field",
    value: old,
    list: "others",
    required: true,
    maxlength: 200,
  });
  const effect = h("p", { class: "muted small", role: "status" });
  function showEffect() {
    const typed = input.value.trim().toLowerCase();
    const other = others.find(({ name }) => name.toLowerCase() === typed);
    effect.textContent = other
      ? `This merges its ${counted(classNamed(old)?.count ?? 0, "label")} into ${other.name}.`
      : "To merge two classes, give this one the name of the other.";
  }
  input.addEventListener("input", showEffect);
  showEffect();
  const answer = showDialog(
    `Rename ${old}`,
    [h("label", "stack", "New name", input), options, effect],
    "Save",
  );
  input.select();
  if (!(await answer) || input.value.trim() === old) return;
  const name = await rename(old, input.value);
  if (name !== undefined) location.hash = linkTo("review", { name });
}
