"""The recognisers that measure, and the detectors that they use."""
