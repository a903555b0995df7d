/** Finding rows by their words or values. */

import { h } from "../../shared/dom.js";
import { counted } from "../../shared/format.js";
import { isComposing } from "../../shared/frame.js";
import { messageOf } from "../../shared/server.js";
import { emptyState } from "../../shared/widgets.js";
import { linkTo, noteLink } from "../links.js";
import { isTyping } from "../picker.js";
import { api, session } from "../session.js";
import { Sheet } from "../sheet.js";

export class SearchView {
  #searches = 0;

  /** @param {URLSearchParams} params */
  constructor(params) {
    this.input = h("input", {
      class: "field",
      type: "search",
      value: params.get("for") ?? "",
      placeholder: `Such as: ${session.about.example}`,
      "aria-label": "Words or values",
      "data-start": true,
      onkeydown: (/** @type {KeyboardEvent} */ event) => this.#steer(event),
    });
    const submit = h("button", "button primary", "Search");
    const form = h("form", { class: "search", role: "search" }, this.input, submit);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#search();
    });
    this.count = h("p", { class: "muted small push", role: "status" });
    this.sheet = new Sheet();
    this.element = h("div", "view", h("div", "row", form, this.count), this.sheet.element);
    this.#search();
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    if (this.sheet.tiles.selected.length) return this.sheet.handleKey(event);
    if (isTyping(event)) {
      this.input.focus();
      this.input.select();
    }
    return false;
  }

  /** @param {KeyboardEvent} event A "]" that closes nothing goes on to the next view. */
  #steer(event) {
    if (isComposing(event)) return;
    if (event.key === "ArrowDown") this.sheet.tiles.focus(0);
    else if (event.key === "]" && !this.input.value.includes("[")) location.hash = linkTo("map");
    else return;
    event.preventDefault();
  }

  undone() {
    return this.sheet.reload();
  }

  async #search() {
    const [turn, query] = [++this.#searches, this.input.value.trim()];
    noteLink("search", { for: query || null });
    this.count.textContent = "";
    if (!query) {
      const text =
        'A row must have all the words. Quote a "whole phrase", leave out a -word, or ask a ' +
        "column: name:part, name=value, name>10.";
      return this.sheet.showInstead(emptyState("search", "Find rows by words or values", text));
    }
    this.sheet.showInstead(emptyState("spinner", "Searching"));
    try {
      const { rows, total, words, columns } = await api.call("search", { query });
      if (turn !== this.#searches) return;
      this.count.textContent = `${counted(total, "row")} found`;
      if (total) await this.sheet.show(rows, { query, total, words, columns });
      else
        this.sheet.showInstead(
          emptyState("search", "No row matches", "Try fewer or shorter words."),
        );
    } catch (error) {
      this.sheet.showInstead(emptyState("alert", "That search did not work", messageOf(error)));
    }
  }
}
