"""Random changes to a training tile's colours, light and sharpness. None of them moves a face."""

import cv2
import numpy as np

LEVELS = np.arange(256) / 255
_GRAIN = np.random.default_rng(0).standard_normal((512, 512, 1), np.float32).repeat(3, axis=2)


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform between those of `low` and `high`."""
    return float(low * (high / low) ** random.random())


def recoloured(pixels: np.ndarray, random: np.random.Generator, tint: float) -> np.ndarray:
    """Change the saturation, the white balance and the tone curve. `tint` is the spread of the channels' gains."""
    saturation = 0 if random.random() < 0.12 else random.uniform(0.5, 1.4)
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * random.lognormal(0, tint, (3, 1))
    curve = LEVELS ** random.lognormal(0, 0.28) * random.uniform(0.65, 1.25) + random.normal(0.01, 0.05)
    return cv2.LUT(cv2.transform(pixels, mix), np.clip(curve * 255, 0, 255).astype(np.uint8))


def relit(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Sometimes fade the tile, darken it, light it unevenly or stretch its contrast."""
    kind = random.random()
    if kind < 0.14:
        contrast = log_uniform(random, 0.07, 0.7)
        floor = 0 if kind < 0.05 else random.uniform(0, 255 * (1 - contrast))
        pixels = cv2.convertScaleAbs(pixels, alpha=contrast, beta=floor)
    elif kind < 0.28:
        gains = np.clip(random.lognormal(4, 0.5, (4, 4, 1)), 0, 255).astype(np.uint8).repeat(3, axis=2)
        pixels = cv2.multiply(pixels, cv2.resize(gains, pixels.shape[:2]), scale=1 / 64)
    if random.random() < 0.1:
        # The runtime stretches faint pictures, and with them their noise.
        sample = pixels[::8, ::8]
        gain = min(max(55 / (sample.std() + 1), 1), 6)
        pixels = cv2.addWeighted(pixels, gain, pixels, 0, 120 - gain * sample.mean())
    return pixels


def degraded(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Sometimes blur the tile, shake it, add grain, compress it or sharpen it."""
    kind = random.random()
    if kind < 0.1:
        return cv2.GaussianBlur(pixels, (7, 7), random.uniform(0.5, 1.6))
    if kind < 0.14:
        return cv2.blur(pixels, [(5, 1), (7, 1), (1, 5)][random.integers(3)])
    if kind < 0.22:
        top, left = random.integers(len(_GRAIN) - len(pixels), size=2)
        grain = _GRAIN[top : top + len(pixels), left : left + len(pixels)]
        return cv2.addWeighted(pixels, 1, grain, random.uniform(2, 10), 0, dtype=cv2.CV_8U)
    if kind < 0.3:
        _, data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(20, 80))])
        return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))
    if kind < 0.6:
        # Resampling softens every tile, and photos come sharp.
        amount = random.uniform(0.3, 1.4)
        return cv2.addWeighted(pixels, 1 + amount, cv2.blur(pixels, (3, 3)), -amount, 0)
    return pixels
