/** The labels given so far, by class; and renaming, merging, splitting or retiring classes. */

import { h, refill } from "../../shared/dom.js";
import { whole } from "../../shared/format.js";
import { icon } from "../../shared/icons.js";
import { complain } from "../../shared/server.js";
import { button, emptyState } from "../../shared/widgets.js";
import { askNewName, askToRetire } from "../dialogs.js";
import { linkTo } from "../links.js";
import { chip } from "../rows.js";
import { answer, api, classNamed, rename, retire } from "../session.js";
import { Sheet } from "../sheet.js";

/** @import { SessionStatus } from "../messages.js" */

export class ReviewView {
  /** Once the address is another, this view is about to be closed and must not change it again. */
  #hash = location.hash;

  /** @param {URLSearchParams} params */
  constructor(params) {
    const known = classNamed(params.get("name"));
    this.name = known?.name ?? null;
    this.id = known?.id;
    this.classes = h("nav", { class: "card classes", "aria-label": "Classes" });
    this.sheet = new Sheet({ isReview: true, onChange: () => this.#load() });
    const { name } = this;
    const top = h(
      "div",
      "row",
      h("h2", "title clip", name === null ? "All labels, latest first" : chip(name)),
      name !== null &&
        button("push", () => answer(() => renameClass(name)), icon("pencil"), "Rename or merge"),
      name !== null && button("", () => answer(() => retireClass(name)), "Split or retire"),
    );
    const start = h("a", { class: "button primary", href: linkTo("label") }, "Label rows");
    const text = "They will be listed here, to be corrected, and their classes renamed or merged.";
    this.list = h("div", "view review", this.classes, h("div", "stack", top, this.sheet.element));
    this.blank = h("div", "view", emptyState("tag", "No labels yet", text, start));
    this.element = h("div", "whole", this.list, this.blank);
    this.sheet.showInstead(emptyState("spinner", "Gathering the labels"));
    this.#load().catch(complain);
  }

  /** @param {SessionStatus} status */
  update({ classes, labeled }) {
    [this.list.hidden, this.blank.hidden] = [!labeled, labeled > 0];
    // The class may have been renamed or merged, or that undone, here or in another tab.
    const name = classes.find(({ id }) => id === this.id)?.name ?? null;
    if (name !== this.name && location.hash === this.#hash)
      location.replace(linkTo("review", { name }));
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
    const rows = await api.call("labeled", { name: this.name });
    if (rows.length) await this.sheet.reload(rows);
    else this.sheet.showInstead(emptyState("tag", "No row has this label now"));
  }
}

/** @param {string} old */
async function renameClass(old) {
  const wanted = await askNewName(old);
  const name = wanted && (await rename(old, wanted));
  if (name) location.replace(linkTo("review", { name }));
}

/** @param {string} name */
async function retireClass(name) {
  if ((await askToRetire(name)) && (await retire(name)))
    location.hash = linkTo("label", { strategy: "queue" });
}
