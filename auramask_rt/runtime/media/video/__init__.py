"""Video in and out, through PyAV. An output is built from pixels and sound alone."""

MUXERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
CONVERTED_SUFFIXES = {".mts", ".m2ts", ".avi", ".3gp", ".3g2", ".ts"}
"""Clips from camcorders and older cameras, whose copies are MP4 files."""
VIDEO_SUFFIXES = {*MUXERS, *CONVERTED_SUFFIXES} - {".ts"}
"""What marks a file as a video whatever is in it. A ".ts" file is as likely to be TypeScript."""


def begins_as_video(head: bytes) -> bool:
    """Tell whether a file's first kilobyte is that of a Matroska, WebM, MP4, MOV, 3GP, AVI or MTS file."""
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
        # HEIC and AVIF are made of the same boxes, and a damaged one is no video.
        return head[8:11] not in (b"hei", b"hev", b"mif", b"msf", b"avi")
    # A transport stream's packets begin with "G". A camcorder puts four bytes before each.
    is_transport_stream = b"GGGG" in (head[0::188][:4], head[4::192][:4])
    return head[:4] == b"\x1a\x45\xdf\xa3" or head[8:12] == b"AVI " or is_transport_stream
