"""Accepting a model's labels with a bound on their error, which an audit of random rows proves."""
