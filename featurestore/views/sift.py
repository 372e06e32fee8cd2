"""Dense RootSIFT descriptors, reduced by PCA and pooled into an improved Fisher vector.

Perronnin, Sanchez and Mensink, "Improving the Fisher kernel for large-scale image classification", 2010.
"""

from dataclasses import asdict, dataclass
from functools import lru_cache

import cv2
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.photo import Photo, scale_to

_LONG_SIDE = 256
_STEP = 16
_KEYPOINT_SIZE = 3.0  # OpenCV describes a patch six times as wide, so neighbours just overlap
_LEAST_CONTRAST = 1.0  # grey levels; SIFT would blow a flat patch's rounding noise up to full length


@dataclass(frozen=True)
class Codebook:
    """A PCA to D dimensions, and a mixture of K Gaussians with diagonal covariances in that space."""

    centre: np.ndarray  # (128,)
    axes: np.ndarray  # (128, D)
    weights: np.ndarray  # (K,)
    means: np.ndarray  # (K, D)
    variances: np.ndarray  # (K, D)

    def to_bytes(self) -> bytes:
        return save({name: np.ascontiguousarray(array, np.float64) for name, array in asdict(self).items()})


def sift(photo: Photo, codebook: str) -> np.ndarray:
    book = load_codebook(codebook)
    return fisher_vector((descriptors(photo) - book.centre) @ book.axes, book)


def descriptors(photo: Photo) -> np.ndarray:  # (points, 128)
    gray = scale_to(photo.gray, _LONG_SIDE, least=_STEP)
    rows, columns = gray.shape[0] // _STEP, gray.shape[1] // _STEP
    top, left = gray.shape[0] % _STEP // 2, gray.shape[1] % _STEP // 2
    patches = gray[top : top + rows * _STEP, left : left + columns * _STEP].reshape(rows, _STEP, columns, _STEP)
    textured = np.argwhere(patches.astype(np.float32).std(axis=(1, 3)) >= _LEAST_CONTRAST)
    if not len(textured):
        return np.zeros((0, 128), np.float32)
    centres = (textured + 0.5) * _STEP + (top, left)
    points = [cv2.KeyPoint(x, y, _KEYPOINT_SIZE, 0) for y, x in centres.tolist()]
    # One layer an octave: with given points, OpenCV builds the other layers and never reads them.
    found = cv2.SIFT_create(nOctaveLayers=1, sigma=1.0).compute(gray, points)[1]
    return np.sqrt(found / np.maximum(found.sum(axis=1, keepdims=True), 1))


def fisher_vector(points: np.ndarray, book: Codebook) -> np.ndarray:  # (points, D) -> (K + 2KD,)
    """Equal to `skimage.feature.fisher_vector(..., improved=True)`. No points give all zeros."""
    weights, means, variances = book.weights, book.means, book.variances
    if not len(points):
        return np.zeros(weights.size + 2 * means.size)
    squares = points**2
    log_joint = points @ (means / variances).T - 0.5 * squares @ (1 / variances).T  # (points, K)
    log_joint += np.log(weights) - 0.5 * (means**2 / variances + np.log(variances)).sum(axis=1)
    posterior = np.exp(log_joint - log_joint.max(axis=1, keepdims=True))
    posterior /= posterior.sum(axis=1, keepdims=True) * len(points)

    mass, first, second = posterior.sum(axis=0)[:, None], posterior.T @ points, posterior.T @ squares
    root = np.sqrt(weights)[:, None]
    by_weight = (mass - weights[:, None]) / root
    by_mean = (first - mass * means) / (root * np.sqrt(variances))
    by_variance = (2 * first * means - second + mass * (variances - means**2)) / (np.sqrt(2) * root * variances)
    vector = np.concatenate([by_weight.ravel(), by_mean.ravel(), by_variance.ravel()])
    vector = np.sign(vector) * np.sqrt(np.abs(vector))
    return vector / np.linalg.norm(vector)


def fit_codebook(samples: np.ndarray, dimensions: int, components: int, seed: int) -> Codebook:  # (points, 128)
    from sklearn.decomposition import PCA
    from sklearn.mixture import GaussianMixture

    pca = PCA(dimensions, random_state=seed).fit(samples.astype(np.float64))
    mixture = GaussianMixture(components, covariance_type="diag", random_state=seed).fit(pca.transform(samples))
    return Codebook(pca.mean_, pca.components_.T, mixture.weights_, mixture.means_, mixture.covariances_)


@lru_cache(maxsize=4)
def load_codebook(path: str) -> Codebook:
    try:
        return Codebook(**load_file(path))
    except (SafetensorError, TypeError) as error:
        raise PhotoviewsError(f"{path} is not a SIFT codebook. Make one with `photoviews fit codebook`.") from error
