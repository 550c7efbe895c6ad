"""What a shopper's browser may do with a public key."""
