"""The import, train, evaluate and erase workflows, and the worker that runs them."""
