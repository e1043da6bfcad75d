"""Published encodings and controls, to compare with."""
