"""The Keras networks of the defenses, and the layers that they share."""
