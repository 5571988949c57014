"""The identity of fronts from day to day."""
