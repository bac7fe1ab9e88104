"""Detecting, tracking, aligning and recognising faces, and compositing changes onto them."""
