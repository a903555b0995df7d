/** What the server sends. */

/**
 * @typedef {object} About
 * @property {string} name
 * @property {string} store
 * @property {boolean} isVideo
 * @property {number} width
 * @property {number} height
 * @property {string[]} colors By segment.
 */

/**
 * @typedef {object} Stroke
 * @property {number} frame
 * @property {number} segment 0 erases.
 * @property {number} radius
 * @property {number[][]} points In the pixels of the file.
 * @property {number} [id] Known once it is on disk.
 */

/**
 * @typedef {object} State
 * @property {number} version Counts the changes of strokes.
 * @property {number | null} keyFrame
 * @property {number[]} markedFrames
 * @property {number} segments The highest that is painted.
 * @property {string} timeline A letter a frame: "-" has no mask, "s" is stale, "t" is tracked.
 * @property {number} layers Grows whenever a mask changes, until the next version.
 * @property {boolean} isRead Whether all frames are there.
 * @property {"" | "tracking" | "exporting"} task
 * @property {string} problem
 * @property {string} notice Why a part of the video is missing.
 * @property {string[]} exported
 */

export {};
