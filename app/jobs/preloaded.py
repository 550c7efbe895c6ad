"""What the fork server loads once, so that no job spends a second on it."""

from numba.core.registry import cpu_target

import whyrec.ingest.reader
import whyrec.jobs.attempts
import whyrec.methods.training  # noqa: F401

# numba puts off registering its built-in functions until the first kernel runs, even one from the cache.
cpu_target.target_context.refresh()
