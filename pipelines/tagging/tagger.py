"""The fitted numbers that ship for `tag`. benchmarks/fit_tagger.py makes them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from safetensors.numpy import load_file

from photoviews.data import DATA

TAGGER_FILE = DATA / "tagger.safetensors"


@dataclass(frozen=True)
class Tagger:
    subjects: np.ndarray  # (subjects, 512), the texts of data/subjects.toml
    mean_photo: np.ndarray  # (512,)
    name_weights: np.ndarray  # a logistic regression on `Names.evidence`, with its intercept last
    breadth_weights: np.ndarray  # what `Names.breadth` adds to it
    example_weights: np.ndarray  # a logistic regression on `Examples.evidence`, with its intercept last
    name_scale: np.ndarray  # (1,), the inverse temperature among styles that are only named
    example_scale: np.ndarray  # (1,), and among styles with examples


@cache
def shipped_tagger() -> Tagger:
    return Tagger(**{name: values.astype(np.float32) for name, values in load_file(TAGGER_FILE).items()})


def log_odds(evidence: np.ndarray, weights: np.ndarray) -> np.ndarray:  # (photos, styles, signs) -> (photos, styles)
    return np.asarray(evidence @ weights[:-1] + weights[-1])
