"""Estimators that choose their own parameters by cross-validation, from one search a fold.

`estimators` has the two public classes, and `tuning` the loop over metrics and folds. `candidates`
lists what is tried and tabulates the scores. `folds` cuts the data, and has the model of a fold.
"""
