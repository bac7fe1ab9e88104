"""Checkpoints and `.keras` files."""
