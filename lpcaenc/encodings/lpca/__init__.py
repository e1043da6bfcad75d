"""The encodings that come from logistic PCA."""
