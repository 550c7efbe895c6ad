"""Users' files in, typed columns and a report out."""
