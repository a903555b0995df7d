"""Neighbors, the sparse graph on them, its spectrum and its paths."""
