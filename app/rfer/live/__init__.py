"""Live counts: what recent events add to scores. Serving, learning and evaluation all count with this code."""
