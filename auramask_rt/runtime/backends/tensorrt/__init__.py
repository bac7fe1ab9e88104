"""Building TensorRT engines, and running them on an NVIDIA GPU."""
