"""What every model shares: labels, rows, blocks, linear algebra and progress."""
