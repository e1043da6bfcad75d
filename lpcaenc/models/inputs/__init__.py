"""What a model reads from a batch, and how it is embedded."""
