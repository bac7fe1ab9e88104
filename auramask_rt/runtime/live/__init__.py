"""Frames as they happen: their sources, their protection and their sinks."""
