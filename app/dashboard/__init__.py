"""Pages over the same functions as the API."""
