"""Import, train, evaluate, erase and replay: the work that the command line and jobs both call."""
