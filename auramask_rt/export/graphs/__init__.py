"""The runtime's work as ONNX operators, for the graphs that `aurart fuse` writes."""
