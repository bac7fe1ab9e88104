"""Measures how much a picture was changed."""
