"""Methods: each is a miner, a way to rank its rules, and presets."""
