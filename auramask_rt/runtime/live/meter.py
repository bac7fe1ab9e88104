"""Measures the frame rate and the latency of a live stream."""

import time
from collections import Counter, deque
from statistics import median

from auramask_rt.runtime.live.stream import LiveFrame

RECENT_FRAMES = 60


class Meter:
    """Counts a stream's frames, and its held frames by their reason, and times the recent ones."""

    def __init__(self) -> None:
        self.frames = 0
        self.held = Counter[str]()
        self._recent: deque[tuple[float, float]] = deque(maxlen=RECENT_FRAMES)
        self._held_now: str | None = None

    def add(self, frame: LiveFrame) -> None:
        """Record `frame`, once every sink has had it."""
        now = time.monotonic()
        self._recent.append((now, now - frame.captured))
        self.frames += 1
        self.held.update([frame.held] if frame.held else [])
        self._held_now = frame.held

    def speed(self) -> str:
        """Describe the recent frame rate and the median latency."""
        if len(self._recent) < 2:
            return "starting"
        times, latencies = zip(*self._recent, strict=True)
        rate = (len(times) - 1) / max(times[-1] - times[0], 1e-6)
        return f"{rate:.1f} frames/s, latency {median(latencies) * 1000:.0f} ms"

    def status(self) -> str:
        """Describe the speed and, if the picture is being held, the reason."""
        return self.speed() + (f", HELD: {self._held_now}" if self._held_now else "")
