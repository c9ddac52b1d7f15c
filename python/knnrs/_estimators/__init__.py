"""The estimators, with scikit-learn's interface.

Each derives from the one base, `base.Estimator`, which holds all that is fitted: a `Search` of
the points and, for a classifier or regressor, their `Targets`. The mixins hold nothing. They add
the public methods of a kind of query (`queries`) or of a kind of target (`classification`,
`regression`).
"""
