"""Measures how often recognisers still match protected photos."""
