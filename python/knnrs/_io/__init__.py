"""Estimators in files and pickles.

Both hold the same three things: the parameters, the index, and a *state* of plain data, which
docs/file-format.md specifies. Neither names a private module, so the code is free to move.
"""
