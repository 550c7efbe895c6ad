"""Compiled code, imported when it is first needed."""
