"""Video in and out, through PyAV. An output is built from pixels and sound alone."""

MUXERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
VIDEO_SUFFIXES = set(MUXERS)
