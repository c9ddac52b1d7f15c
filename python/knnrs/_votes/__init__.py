"""From the neighbours that a search found to a prediction. Local, CV and Dask models share this.

1. `weighting` turns the neighbours' distances into the weights of their votes.
2. The targets, `labels` for a classifier and `values` for a regressor, look up what each
   neighbour votes for.
3. `counting` finds the winning class, and `values` the mean.

`layout` describes the arrays that these steps pass on. A query's result never depends on the rest
of its batch.
"""
