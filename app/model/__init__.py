"""A model without the store: an index, a strategy and item details, with their lists, explanations and rules."""
