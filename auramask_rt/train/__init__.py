"""Trains defenses and the face detector in Keras, on any of its backends."""
