"""Random batches: crops for a network of any sea, views for one of a region."""
