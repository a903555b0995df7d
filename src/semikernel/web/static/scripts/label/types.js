/** What the server sends, and what a view is. */

/**
 * @typedef {object} About
 * @property {string} name
 * @property {string} target
 * @property {string} store
 * @property {number} rows
 * @property {string} example A search that suits these rows.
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
 * @property {boolean} isAudit
 * @property {[string, number][]} guesses Class and probability, best first.
 */

/**
 * @typedef {object} Hand The rows that were dealt to this tab.
 * @property {Card[]} cards
 * @property {number[]} upcoming Rows whose pictures are worth loading ahead.
 * @property {boolean} isWaiting Whether the model may yet find rows where there are none now.
 */

/** @typedef {"informative" | "class" | "wrong" | "audit" | "chosen" | "grid"} Way */
/** @typedef {{name: string, count: number, id: number, color: string}} LabelClass */
/** @typedef {{value: number, low: number, high: number}} Estimate */
/** @typedef {{title: string, text: string, step: Way | "groups" | "export", name: string | null}} Advice */

/**
 * @typedef {object} Status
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
 * @property {Advice[]} advice
 */

/**
 * @typedef {object} Progress
 * @property {(Estimate & {labels: number})[]} history
 * @property {Record<string, Estimate>} counts Rows in each class.
 * @property {Acceptance[]} acceptance
 * @property {{isRunning: boolean, files: string[], notes: string[], problem: string}} export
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

/** @typedef {{maxError: number, share: number, rows: number, needed: number, text: string}} Acceptance */

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(status: Status) => unknown} [update] Called with each new status.
 * @property {(event: KeyboardEvent) => unknown} [handleKey] A truthy result uses up the key.
 * @property {() => unknown} [undo] In place of undoing the last change of labels.
 * @property {(rows: number[]) => unknown} [undone] Called after labels were taken back.
 */

export {};
