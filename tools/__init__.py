"""What people run."""

import os

# The matrices here are small, and on busy cores a pool of threads makes them ten times slower.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
