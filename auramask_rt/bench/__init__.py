"""Times a defense in Keras and on every backend and precision that is installed."""
