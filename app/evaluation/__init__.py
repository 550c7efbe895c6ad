"""Splits, protocols, tuning and manifests. No web and no database."""
