"""Small data sets with known answers."""

import numpy as np

# From Li Hang, Statistical Learning Methods, chapter 3.
SIX_POINTS = np.array([(2, 3), (5, 4), (9, 6), (4, 7), (8, 1), (7, 2)], dtype=float)

SQUARE = np.random.RandomState(42).uniform(-5, 5, (100, 2))
QUADRANTS = 1 + 2 * (SQUARE[:, 0] > 0) + (SQUARE[:, 1] > 0)
