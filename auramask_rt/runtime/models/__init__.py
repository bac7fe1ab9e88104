"""Model files: their metadata, their loading, and those that are bundled."""
