"""Made faults, as a camera would make them: light is blurred and scaled before the tone curve, then noise is added."""

import io
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from PIL import Image

FAULTS = ("defocus", "shake", "subject", "noisy_blur", "noise", "blown", "dark", "tilt")

_GAMMA = 2.2
_LIGHT = ((np.arange(256) / 255) ** _GAMMA).astype(np.float32)


@dataclass(frozen=True)
class Scene:
    """A good photo as light, and where its subject is taken to be."""

    light: np.ndarray  # (height, width, 3), linear
    subject: np.ndarray  # (height, width, 1), from 0 to 1
    quality: int  # of the camera's JPEGs
    steady: bool = False  # on a tripod, at one exposure

    @classmethod
    def of(cls, pixels: np.ndarray, generator: np.random.Generator) -> Self:
        subject = _blobs(
            pixels.shape, generator.normal(0.5, 0.07, (1, 2)), generator.uniform(0.15, 0.36, (1, 2)), generator
        )
        return cls(_LIGHT[pixels], subject, int(generator.integers(75, 96)))

    def with_passers_by(self, generator: np.random.Generator) -> Self:
        """A few small subjects, anywhere in the frame."""
        count = generator.integers(1, 6)
        centres, radii = (
            generator.uniform((0.1, 0.25), (0.9, 0.9), (count, 2)),
            generator.uniform(0.04, 0.16, (count, 2)),
        )
        return replace(self, subject=_blobs(self.light.shape, centres, radii, generator))

    def with_bokeh(self, generator: np.random.Generator) -> Self:
        """The background out of focus behind a sharp subject, which is no fault."""
        background = cv2.filter2D(self.light, -1, _disc(generator.uniform(3, 10) * self._scale))
        return replace(self, light=self.subject * self.light + (1 - self.subject) * background)

    @property
    def _scale(self) -> float:
        return max(0.6, max(self.light.shape) / 1024)

    def shoot(self, generator: np.random.Generator, fault: str | None = None, severity: float = 0.5) -> bytes:
        """A JPEG of one frame, a little reframed. `severity` runs from 0, just visible, to 1."""

        def between(mild: float, severe: float) -> float:
            return float(mild * (severe / mild) ** severity)

        light, noise, degrees = self.light, 0.0, generator.normal(0, 0.5)
        stops = generator.normal(0, 0.005 if self.steady else 0.1)
        if fault in ("defocus", "shake", "subject", "noisy_blur"):
            shaken = fault == "shake" or (fault != "defocus" and generator.random() < 0.5)
            size = between(1, 6) * self._scale * (1.6 if fault == "subject" else 1)
            blurred = cv2.filter2D(light, -1, _shake(5 * size, generator) if shaken else _disc(1.4 * size))
            light = self.subject * blurred + (1 - self.subject) * light if fault == "subject" else blurred
        if fault in ("noise", "noisy_blur"):
            noise = between(5, 22) if fault == "noise" else generator.uniform(3, 20)
        elif fault == "blown":  # far enough to lose highlights, however dim the scene is
            stops = between(0.8, 3) - min(0, np.log2(np.quantile(light[::8, ::8], 0.93) + 0.02))
        elif fault == "dark":
            stops = -between(1.7, 4.5)
        elif fault == "tilt":
            degrees = generator.choice([-1, 1]) * between(4, 12)

        tones = 255 * cv2.pow(np.clip(light * np.float32(2**stops), 0, 1), 1 / _GAMMA)
        pixels = tones if self.steady else _reframe(tones, degrees, generator)
        if not self.steady:
            pixels = cv2.transform(pixels, _colour_cast(generator))
        if noise:
            pixels += noise * _grain(pixels.shape, generator)
        content = io.BytesIO()
        Image.fromarray((pixels + 0.5).clip(0, 255).astype(np.uint8)).save(content, "JPEG", quality=self.quality)
        return content.getvalue()


def _blobs(
    shape: tuple[int, ...], centres: np.ndarray, radii: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """A soft mask (height, width, 1) of ellipses, given (n, 2) in shares of the width and height."""
    mask, size = np.zeros(shape[:2], np.float32), np.array(shape[1::-1])
    for centre, radius in zip(centres * size, radii * size, strict=True):
        cv2.ellipse(mask, centre.astype(int), radius.astype(int), generator.uniform(-25, 25), 0, 360, 1, -1)
    feather = 1 + 2 * int(generator.uniform(0.02, 0.15) * radii.mean() * size.max())
    return np.asarray(cv2.blur(mask, (feather, feather))[..., None])


def _disc(radius: float) -> np.ndarray:
    offsets = np.arange(-int(radius) - 1, int(radius) + 2)
    kernel = np.clip(radius + 0.5 - np.hypot(*np.meshgrid(offsets, offsets)), 0, 1)
    return np.asarray(kernel / kernel.sum(), np.float32)


def _shake(length: float, generator: np.random.Generator) -> np.ndarray:
    """The trace of a hand that drifts along a gently curving path."""
    heading = generator.uniform(0, np.pi) + np.cumsum(generator.normal(0, 0.08, 128))
    path = np.cumsum([np.cos(heading), np.sin(heading)], axis=1) * length / 128
    edges = np.arange(-int(length / 2) - 2, int(length / 2) + 4) - 0.5
    down, across = path - path.mean(axis=1, keepdims=True)
    kernel = np.histogram2d(down, across, bins=edges)[0]
    return np.asarray(kernel / kernel.sum(), np.float32)


def _reframe(tones: np.ndarray, degrees: float, generator: np.random.Generator) -> np.ndarray:
    """Every frame is turned and zoomed alike, so that resampling gives no fault away."""
    height, width = tones.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, generator.uniform(1.06, 1.1))
    matrix[:, 2] += generator.uniform(-0.02, 0.02, 2) * (width, height)
    return np.asarray(
        cv2.warpAffine(tones, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    )


def _colour_cast(generator: np.random.Generator) -> np.ndarray:  # (3, 3)
    """White balance and saturation wander on every frame, or the picker would take colour for a sign of noise."""
    saturation = generator.lognormal(0, 0.2)
    return generator.lognormal(0, 0.02, (3, 1)) * (
        saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
    )


def _grain(shape: tuple[int, ...], generator: np.random.Generator) -> np.ndarray:
    """Noise of variance 1: grey or coloured, and fine or clumped as demosaicing leaves it."""
    grain = generator.standard_normal((*shape[:2], generator.choice([1, 3])), np.float32)
    if generator.random() < 0.4:
        grain = cv2.GaussianBlur(grain, (0, 0), generator.uniform(0.4, 0.8)).reshape(grain.shape)
    return np.asarray(grain / grain.std())
