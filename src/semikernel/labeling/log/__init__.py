"""The label log: its entries, its SQLite file, and the labels that follow from it."""
