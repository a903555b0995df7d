/** Groups of like rows, with what sets each apart. Naming one starts a class. */

import { fill, h, refill } from "../../shared/dom.js";
import { counted, whole } from "../../shared/format.js";
import { complain } from "../../shared/server.js";
import { button, emptyState } from "../../shared/widgets.js";
import { Picker } from "../picker.js";
import { answer, api, cardsOf, label } from "../session.js";
import { labelOneByOne } from "../sheet.js";
import { countChips, traitBadges } from "../summary.js";
import { Tiles } from "../tiles.js";

/** @import { GroupInfo, SessionStatus } from "../messages.js" */

const PAGE = 12;

export class GroupsView {
  element = h(
    "div",
    "view",
    emptyState("spinner", "Looking for groups", "You can label meanwhile."),
  );
  /** @type {GroupCard[] | undefined} They stay as they are while the view is open. */
  #cards;
  #shown = 0;
  #version = -1;
  #asked = api.call("find_groups", {});
  #moreButton = button("more", () => this.#showMore());

  /** @param {SessionStatus} status */
  async update({ version }) {
    if (this.#cards && version === this.#version) return;
    await this.#asked;
    const { groups, isWaiting, problem } = await api.call("groups", {});
    if (isWaiting) return;
    if (problem || !groups.length) {
      const state = emptyState(problem ? "alert" : "compass", "No groups were found", problem);
      return refill(this.element, problem, () => [state]);
    }
    this.#version = version;
    if (this.#cards?.length === groups.length) {
      for (const [place, card] of this.#cards.entries()) card.group = groups[place];
      await Promise.all(this.#cards.slice(0, this.#shown).map((card) => card.load()));
      return;
    }
    this.#cards = groups.map((group) => new GroupCard(group));
    this.#shown = 0;
    const text = "Like rows, with the most typical of each group. Name a group to label those.";
    fill(this.element, h("p", "muted", text), this.#moreButton);
    this.#showMore();
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    const card = this.#cards?.find(({ element }) => element.contains(document.activeElement));
    return card?.picker.begin(event);
  }

  #showMore() {
    const cards = this.#cards ?? [];
    for (const card of cards.slice(this.#shown, this.#shown + PAGE)) {
      this.#moreButton.before(card.element);
      card.load().catch(complain);
    }
    this.#shown += PAGE;
    this.#moreButton.hidden = this.#shown >= cards.length;
    this.#moreButton.textContent = `Show more of the other ${whole(cards.length - this.#shown)}`;
  }
}

class GroupCard {
  labels = h("div", "row small");

  /** @param {GroupInfo} group */
  constructor(group) {
    this.group = group;
    this.tiles = new Tiles("Typical rows", () => this.#showSelection());
    this.picker = new Picker(
      "",
      (choice) => answer(() => label(this.tiles.selected, choice)),
      () => this.tiles.focus(),
    );
    const top = h(
      "div",
      "row",
      h("h2", {}, counted(group.size, "row")),
      group.isNew && h("span", "badge new", "Perhaps a new class"),
      ...traitBadges(group.traits),
    );
    const more = button(
      "quiet push",
      () => labelOneByOne(this.group.unlabeled),
      "Label one by one",
    );
    const foot = h("div", "row", this.picker.element, this.labels, more);
    this.element = h("div", "card stack group", top, this.tiles.element, foot);
  }

  /** Show the typical rows as they are now, with the unlabeled ones selected. */
  async load() {
    const { typical, labels } = this.group;
    const cards = await cardsOf(typical);
    fill(
      this.labels,
      h("span", "muted", labels.length ? "Its labels:" : "No labels yet"),
      ...countChips(labels),
    );
    const names = (/** @type {typeof cards} */ some) => JSON.stringify(some.map((c) => c.label));
    if (names(cards) === names(this.tiles.cards)) return; // keeps what the person has selected
    this.tiles.show(cards);
    this.tiles.select(cards.filter((card) => card.label === null));
    this.picker.favorites = labels.map(([name]) => name);
  }

  #showSelection() {
    const count = this.tiles.selected.length;
    if (!count) this.picker.clear();
    this.picker.input.disabled = !count;
    this.picker.input.placeholder = count
      ? `Name the ${counted(count, "selected row")}…`
      : "Select rows to label them";
  }
}
