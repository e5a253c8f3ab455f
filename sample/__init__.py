"""The built-in sample, as text. service/sample.py reads it."""
