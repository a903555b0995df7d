"""Finding rows again by their content."""
