"""Protecting many files: planning the work, the manifest of outputs, and Ray."""
