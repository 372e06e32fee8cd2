"""Keeping a photo's values the same in any batch and at any precision."""

from collections.abc import Callable, Sequence

import numpy as np

# The promise is 0.995 on any photo, so a few probes must do better.
LEAST_PROBE_COSINE = 0.9985
_PADDING_STEP = 8  # the largest batch on a CPU, and the smallest chunk of a job

Outputs = Sequence[np.ndarray]  # for each tap (photos, width)


def in_batches(run: Callable[[np.ndarray], Outputs], pixels: np.ndarray, size: int) -> Outputs:
    """Pads the last batch. Kernels are chosen by shape, so one shape keeps a photo's values free of its batch.

    A GPU's large batches are padded only to a multiple of `_PADDING_STEP`, or a few photos would cost as much as many.
    """
    padding = np.zeros((-len(pixels) % min(size, _PADDING_STEP), *pixels.shape[1:]), pixels.dtype)
    padded = np.concatenate([pixels, padding])
    batches = [run(padded[start : start + size]) for start in range(0, len(padded), size)]
    return [np.concatenate(parts)[: len(pixels)] for parts in zip(*batches, strict=True)]


def probe_pixels(size: int) -> np.ndarray:  # (8, size, size, 3)
    """Real photos, bright and dim, on which reduced precision must agree with float32 before it is used."""
    from skimage import data

    from photoviews.featurestore.photo import Photo

    photos = np.stack([Photo(load()).square(size) for load in (data.astronaut, data.coffee, data.chelsea, data.rocket)])
    return np.concatenate([photos, photos // 4])


def calibration_pixels(size: int) -> np.ndarray:  # (14, size, size, 3)
    """Varied pictures that show how large each channel of a layer is. None is among the probes."""
    from skimage import color, data

    from photoviews.featurestore.photo import Photo

    motorcycle = data.stereo_motorcycle()[0]
    coloured = (data.immunohistochemistry, data.hubble_deep_field, data.retina, data.colorwheel)
    grey = (data.camera, data.page, data.grass, data.brick, data.coins, data.clock)
    pictures = [motorcycle, motorcycle // 4, *(load() for load in coloured), *(color.gray2rgb(load()) for load in grey)]
    noise = np.random.default_rng(0).integers(0, 256, (2 * size, 2 * size, 3), np.uint8)
    pictures += [noise[:size, :size], color.gray2rgb(noise[..., 0])]  # it wakes channels that are silent in photos
    return np.stack([Photo(picture).square(size) for picture in pictures])


def agrees(fast: Outputs, exact: Outputs) -> bool:
    return all(np.all(_is_close(one, other)) for one, other in zip(fast, exact, strict=True))


def _is_close(fast: np.ndarray, exact: np.ndarray) -> np.ndarray:  # (photos,) bool
    lengths = np.linalg.norm(fast, axis=1) * np.linalg.norm(exact, axis=1)
    return (fast * exact).sum(axis=1) >= LEAST_PROBE_COSINE * lengths
