from contextlib import ExitStack

from threadpoolctl import threadpool_info, threadpool_limits

from tests.miners.blend.logs import mined, sessions_of, walks
from whyrec.miners.blend.blas import one_blas_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_limit_is_given_back_when_the_last_of_overlapping_fits_ends():
    sessions = sessions_of(walks(50))
    mined(sessions)  # so that every BLAS that it uses is loaded
    with threadpool_limits(2, "blas"), ExitStack() as first, ExitStack() as second:
        first.enter_context(one_blas_thread())
        second.enter_context(one_blas_thread())
        first.close()
        mined(sessions)
        assert blas_threads() == {1}
        second.close()
        assert blas_threads() == {2}
