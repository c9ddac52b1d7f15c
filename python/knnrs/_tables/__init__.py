"""Tables of mixed columns as the numbers that Gower's distance compares, and back.

`table.Table` is what an estimator learns of its training frame. It has one of the `kinds` for each
column. `reading` hides which library the frame comes from, through narwhals.
"""
