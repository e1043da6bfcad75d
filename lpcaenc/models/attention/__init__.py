"""Attention within each graph of a batch."""
