"""Checks a user's own protected files against their originals."""
