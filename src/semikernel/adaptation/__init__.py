"""Two domains: shared directions of paired views, and labels carried from one to the other."""
