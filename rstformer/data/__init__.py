"""Corpora, the parse cache, and their way into tensors."""
