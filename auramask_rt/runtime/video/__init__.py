"""Video in and out, through PyAV. An output is built from pixels and sound alone."""
