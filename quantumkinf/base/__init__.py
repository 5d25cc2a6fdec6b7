"""The input boundary, rounding, results, errors and limits, and linear algebra."""

import time

#: The rest of the package is loaded after this moment; see `jit.source_hash`.
IMPORTED_AT = time.time()
