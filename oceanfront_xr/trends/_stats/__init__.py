"""The statistics behind the trends, on plain arrays."""
