"""The built-in sample, as text. service/loading/sample.py reads it."""
