"""A labeling loop as people work at it: rows dealt to each, and a model that learns behind them."""
