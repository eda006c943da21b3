"""Metrics and baselines. Sees only text."""
