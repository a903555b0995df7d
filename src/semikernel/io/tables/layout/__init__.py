"""The layout of a sheet as people keep it: which row is the header, and which rows are data.

`profile` says what the columns usually hold. `header` and `rows` compare single rows with that.
"""
