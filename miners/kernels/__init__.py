"""Compiled code. Drivers import it when they run, so that settings load without numba."""
