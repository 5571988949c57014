"""The monitor's tabs. Each has a ``layout``, and a ``show`` that brings it up to date."""
