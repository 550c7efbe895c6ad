"""Rule miners: sessions in, a catalog out. Arrays only."""
