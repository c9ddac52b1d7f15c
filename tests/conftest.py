"""Settings for the whole suite."""

import os

from hypothesis import settings

os.environ["MPLBACKEND"] = "Agg"

# Every run tries the same examples, and a busy machine fails none of them.
settings.register_profile("repeatable", derandomize=True, database=None, deadline=None)
settings.load_profile("repeatable")
