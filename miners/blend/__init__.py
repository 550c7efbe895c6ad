"""The project's own miner: rules with plain counts, whose strengths are learned from their statistics."""
