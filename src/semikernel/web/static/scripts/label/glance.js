/** Whether rows have been on the screen long enough for a key or a click to be about them. */

export class Glance {
  #turn = 0;

  /**
   * @param {HTMLElement} element What holds the rows.
   * @param {number} milliseconds A press within this time is the echo of the one before.
   */
  constructor(element, milliseconds) {
    this.element = element;
    this.milliseconds = milliseconds;
  }

  get isTaken() {
    return this.element.dataset.seen === "true";
  }

  /** The rows are about to change. */
  cancel() {
    this.element.dataset.seen = "false";
    return ++this.#turn;
  }

  /** New rows are shown. The time runs from when their pictures are there too. */
  async start() {
    const turn = this.cancel();
    await Promise.allSettled([...this.element.querySelectorAll("img")].map((img) => img.decode()));
    await new Promise((resolve) => setTimeout(resolve, this.milliseconds));
    if (turn === this.#turn) this.element.dataset.seen = "true";
  }
}
