"""What a replica holds in memory, and the answers that it gives from it."""
