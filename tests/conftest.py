import os

# The tests run in parallel processes, which threads in BLAS would only slow down.
os.environ.setdefault("OMP_NUM_THREADS", "1")
