"""The default classifier, and the rows to label next."""
