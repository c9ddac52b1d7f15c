"""One interface, `base.Search`, for finding neighbours whatever form the training data has.

`dense` holds an index, `sparse` a SciPy matrix of points, and `precomputed` the user's distances.
`choose` picks among them, and `metrics` reads an estimator's metric parameters.
"""
