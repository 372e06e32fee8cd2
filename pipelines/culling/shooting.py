"""How the photos were shot: in what order, and how far apart by the clock and by the camera's file numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from photoviews.pipelines.datasets.album import Album

_LONGEST_PAUSE = 900  # seconds inside one series
_SECONDS_A_FRAME = 3  # a pause counts as much as the frames that a photographer would have tried in it
_FAR = 32  # frames; from here on, the order says nothing
_NUMBERED = r"^(?P<counter>.*?)(?P<number>\d{1,15})[^\d/]*$"


@dataclass(frozen=True)
class Shooting:
    frames: pd.DataFrame  # one row a photo: its capture, its file's `number`, and a code for the `counter` of that

    @classmethod
    def of(cls, album: Album) -> Self:
        names = pd.Series(album.features.paths).str.replace(r"\.\w+$", "", regex=True).str.extract(_NUMBERED)
        numbers = {"counter": pd.factorize(names["counter"].str.casefold())[0], "number": names["number"].astype(float)}
        return cls(album.capture.assign(**numbers))

    def order(self) -> np.ndarray:  # (photos,) rows
        return self.frames.sort_values(["camera", "time", "counter", "number"], kind="stable").index.to_numpy()

    def seconds(self, pairs: np.ndarray) -> np.ndarray:  # (pairs, 2) -> (pairs,)
        """From one exposure's start to the other's, or NaN. The clocks of two cameras do not compare."""
        return self._apart("time", "camera", pairs)

    def pauses(self, pairs: np.ndarray) -> np.ndarray:
        return np.maximum(self.seconds(pairs) - self._ends("shutter", pairs).max(axis=0, initial=0), 0)

    def closeness(self, pairs: np.ndarray) -> np.ndarray:
        """1 for frames that follow each other, down to 0 for those far apart or in no known order."""
        pauses = self.pauses(pairs)
        frames = np.where(np.isnan(pauses), self._apart("number", "counter", pairs), 1 + pauses / _SECONDS_A_FRAME)
        return np.nan_to_num(1 - np.log(frames.clip(1, _FAR)) / np.log(_FAR))

    def may_belong(self, pairs: np.ndarray) -> np.ndarray:
        first, second = self._ends("camera", pairs)
        one_camera = (first == second) | (first == 0) | (second == 0)
        return np.asarray(one_camera & ~(self.pauses(pairs) > _LONGEST_PAUSE))

    def _apart(self, column: str, within: str, pairs: np.ndarray) -> np.ndarray:
        (first, second), (group, other_group) = self._ends(column, pairs), self._ends(within, pairs)
        return np.where(group == other_group, np.abs(first - second), np.nan)

    def _ends(self, column: str, pairs: np.ndarray) -> np.ndarray:  # (2, pairs)
        return self.frames[column].to_numpy()[pairs.T]
