"""Looking through a catalog: search, pages, export, neighbourhoods, and what changed between versions."""
