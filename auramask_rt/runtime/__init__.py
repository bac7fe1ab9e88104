"""Applies defenses. Nothing here imports a training framework or another part of the package."""
