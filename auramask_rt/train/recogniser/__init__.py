"""Trains the bundled face recogniser, by distilling others."""
