"""One front as one line a day between two gates."""
