"""What the fork server loads once, so that no job spends a second on it."""

import whyrec.ingest.reader
import whyrec.jobs.attempts
import whyrec.methods.training
import whyrec.miners.kernels.compiler  # noqa: F401
