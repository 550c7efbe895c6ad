"""Methods that predict ratings, and the fuzzy filter that can run before any method."""
