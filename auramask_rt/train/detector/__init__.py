"""Trains the built-in face detector."""
