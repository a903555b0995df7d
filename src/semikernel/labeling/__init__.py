"""From a table and its labels to predictions: the loop, the label log, batches and exports."""
