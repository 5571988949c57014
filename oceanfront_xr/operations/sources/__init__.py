"""Catalogs, and the providers and files that they name."""
