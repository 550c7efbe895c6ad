"""The only code that talks to the database or to Redis."""
