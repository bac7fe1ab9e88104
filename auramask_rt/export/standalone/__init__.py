"""The standalone file: one graph from a frame to the protected frame, with detection inside it."""
