"""Retrieve, filter and rank the rules that match a history, and explain the result."""
