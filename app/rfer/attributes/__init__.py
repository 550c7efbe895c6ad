"""Attribute rules at work: the values that items have, today's members of each, and the rules as users see them."""
