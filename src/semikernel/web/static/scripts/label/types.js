/** What the server sends, and what a view is. */

/**
 * @typedef {object} About
 * @property {string} name
 * @property {string} target
 * @property {string} store
 * @property {number} rows
 * @property {string} example A search that suits these rows.
 * @property {string | null} title The column that heads a tile.
 * @property {string[]} leaks The columns that give the label away.
 */

/**
 * @typedef {object} Card A row, ready to be shown.
 * @property {number} row Its position, by which the server knows it.
 * @property {number} number Where it stands in the file.
 * @property {boolean} hasPicture
 * @property {[string, string][]} texts Column and cell.
 * @property {[string, string][]} fields Those that count most come first.
 * @property {number} omitted How many more fields it has.
 * @property {string | null} label
 * @property {string} origin How it was chosen.
 * @property {string | null} annotator Who labeled it.
 * @property {string | null} former Its class, if that was retired.
 * @property {string[]} rejected The classes that someone has said it is not.
 * @property {boolean} isAudit
 * @property {[string, number][]} guesses Class and probability, best first.
 */

/**
 * @typedef {object} Hand The rows that were dealt to this tab.
 * @property {Card[]} cards
 * @property {number[]} upcoming Rows whose pictures are worth loading ahead.
 * @property {boolean} isWaiting Whether the model may yet find rows where there are none now.
 */

/** @typedef {"informative" | "class" | "wrong" | "audit" | "chosen" | "grid" | "queue"} Way */
/** @typedef {{name: string, count: number, id: number, color: string, key: string | null}} LabelClass */
/** @typedef {{name: string, isNew?: boolean}} Choice A class, as a person gave it. */
/** @typedef {{query: string} | {rows: number[]}} Hits */
/** @typedef {{unlabeled: number, labels: [string, number][]}} Tally */
/** @typedef {{drawn: number, done: number, waiting: number, skipped: number}} AuditCount */
/** @typedef {{rows: number, text: string, isAdvised: boolean}} Forecast */
/** @typedef {{maxError: number, isRequired: boolean}} Guarantee */
/** @typedef {{name: string, value: number | null, low: number, high: number, caveat: string | null}} Left */
/** @typedef {{value: number, low: number, high: number}} Estimate */
/** @typedef {{title: string, text: string, step: Way | "groups" | "export" | "embed", name: string | null}} Advice */

/**
 * @typedef {object} Screen The rows that were shown for a step, which an undo shows again.
 * @property {Way} way
 * @property {number[]} rows
 * @property {string | null} name The class that they were dealt for.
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

/**
 * @typedef {object} Explanation
 * @property {string} name The class that it is about.
 * @property {[string, number][]} words
 * @property {[string, number][]} columns What each adds to the probability.
 * @property {number[]} neighbors
 */

/**
 * @typedef {object} Status
 * @property {number} serial Grows with each status.
 * @property {number} version Counts the changes of labels.
 * @property {number} labeled
 * @property {LabelClass[]} classes
 * @property {string} activity What the model is doing.
 * @property {string} problem Why it could not.
 * @property {string} mapProblem Why the map could not be drawn.
 * @property {number} fitted The version of the labels that the guesses rest on.
 * @property {number} maps How many maps were drawn.
 * @property {number} others Other tabs that are open.
 * @property {Estimate | null} accuracy
 * @property {string} measure Which kind of accuracy that is.
 * @property {string} basis What the accuracy rests on, or why there is none.
 * @property {number} suspects How many labels look wrong.
 * @property {number} queued How many rows of retired classes wait for a label.
 * @property {AuditCount} audit
 * @property {Left | null} left The unlabeled rows of the class that this tab looks for.
 * @property {Guarantee} guarantee
 * @property {number[]} errors The bounds to choose from.
 * @property {Advice[]} advice
 */

/**
 * @typedef {object} Progress
 * @property {(Estimate & {labels: number})[]} history
 * @property {Record<string, Estimate>} counts Rows in each class.
 * @property {Acceptance[]} acceptance
 * @property {{isRunning: boolean, files: string[], summary: string, notes: string[], problem: string}} export
 */

/**
 * @typedef {object} Group
 * @property {number} size
 * @property {string[]} traits The words or values that set it apart.
 * @property {boolean} isNew Whether no label had reached it.
 * @property {[string, number][]} labels Its commonest, with their counts.
 * @property {number[]} typical
 * @property {number[]} unlabeled
 */

/** @typedef {{maxError: number, share: number, rows: number, needed: number, counts: [string, number][], text: string}} Acceptance */

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(status: Status) => unknown} [update] Called with each new status.
 * @property {(event: KeyboardEvent) => unknown} [handleKey] A truthy result uses up the key.
 * @property {(step: Step) => unknown} [undone] Called after a step was undone.
 */

export {};
