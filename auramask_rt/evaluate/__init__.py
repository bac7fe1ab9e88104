"""Measures defenses and detectors. It needs no training framework."""
