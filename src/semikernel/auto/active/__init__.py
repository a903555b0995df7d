"""Active learning: which rows to label next, where a rare class is, and which class is missing."""
