"""Small networks that several models use."""
