"""The compiled loops of `blend`."""
