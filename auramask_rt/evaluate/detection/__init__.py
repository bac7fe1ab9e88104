"""Measures face detectors."""
