"""The one rule: a frame is rejected only if a kept frame shows the same people and content, at least as well."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from photoviews.pipelines.culling.content import ContentChange
from photoviews.pipelines.culling.copies import RESIZED
from photoviews.pipelines.culling.people import GLANCE
from photoviews.pipelines.culling.previews import Previews
from photoviews.pipelines.culling.regions import DETAIL, GRID, LINED_UP, Overlay, mapped
from photoviews.pipelines.culling.shooting import Shooting

COVERED = 0.15  # the highest chance of other content at which a frame is still rejected
POOR = 0.45  # a rating: people put a fair photo at 0.5, and a plainly blurred one is rated about 0.4

_CLEARLY_BETTER = 0.12  # of rating: the picker is all but never wrong about so large a gap
# What is known before the pixels are compared, as log odds against other content.
_RUINED_LOGITS, _BURST_LOGITS = 1.0, 1.5
_WRITING_LOGITS = 3.0  # and for it: two pages that look alike are seldom one page
_BURST_SECONDS = 1
_LEAST_OVERLAP = 0.65  # of a frame, that the other must show too
_SHARPER, _SHARPER_SHARE = 1.0, 0.12  # log energy, and the share of the frame's detail that must have it
_OTHER_EXPOSURE = 0.3  # log brightness, about a stop: that alone moves detail between shadows and highlights
# Around a face, in its own widths and heights: left, top, right, bottom.
_HEAD, _BODY = np.array([-0.7, -0.8, 1.7, 1.5]), np.array([-1.5, -0.8, 2.5, 12])


class Lack(Enum):
    """What a kept frame lacks of another."""

    PERSON = "no other keeper shows the same people"
    QUALITY = "better as a whole than the frames that are kept for their people"
    CONTENT = "shows something that the other keepers do not"
    VIEW = "takes in a part of the scene that the other keepers leave out"
    FRAMING = "has another size or shape than the other keepers"
    FOCUS = "sharper than the other keepers in one part"


class Gap(NamedTuple):
    chance: float  # that the kept frame lacks something
    lack: Lack


@dataclass(frozen=True)
class Covering:
    previews: Previews
    content: ContentChange
    shooting: Shooting
    photos: pd.DataFrame  # `rating`, `merit`, `flawed`, `writing`, the `aspect`, and the `longer` and `shorter` side
    faces: dict[int, pd.DataFrame]  # the subjects, by photo
    passers_by: dict[int, pd.DataFrame]

    def people(self, row: int) -> set[int]:
        return self._people.get(row, set())

    @cached_property
    def _people(self) -> dict[int, set[int]]:
        return {photo: set(faces["person"]) for photo, faces in self.faces.items()}

    def gap(self, row: int, kept: int, is_copy: bool = False) -> Gap:
        """How surely, and in what, the frame `kept` fails to cover the frame `row`, all of whose people it shows."""
        rating, kept_rating = self.photos["rating"].to_numpy()[[row, kept]]
        is_clearly_worse = kept_rating - rating > _CLEARLY_BETTER
        is_ruined = is_clearly_worse and rating < POOR
        is_flawed = self.photos["flawed"].iat[row]
        seconds = self.shooting.seconds(np.array([[row, kept]]))[0]

        overlay = self.previews.overlay(row, kept)
        ignored = self._people_mask(row, kept, overlay, self._reach(row, seconds))
        is_burst = 0 < seconds <= _BURST_SECONDS
        if is_flawed and not is_burst and _is_elsewhere(overlay, ignored):  # only then are whole bodies left out
            ignored[:] = False
        logit = self.content(torch.from_numpy(overlay.maps())[None], torch.from_numpy(ignored)[None]).item()
        if is_burst or (is_flawed and self.people(row)):
            logit -= _BURST_LOGITS
        elif is_ruined:
            logit -= _RUINED_LOGITS
        if self.photos["writing"].iloc[[row, kept]].any():
            logit += _WRITING_LOGITS
        gap = Gap(float(expit(logit)), Lack.CONTENT)
        if gap.chance > 0.5 or is_ruined or is_copy:
            return gap
        if overlay.inside.mean() < _LEAST_OVERLAP:
            return Gap(0.5, Lack.VIEW)
        if not is_clearly_worse and not is_flawed and self._differ_in_size(row, kept):
            return Gap(0.5, Lack.FRAMING)
        if not self.people(row) and _is_sharper_somewhere(overlay):
            return Gap(0.5, Lack.FOCUS)
        return gap

    def _differ_in_size(self, row: int, kept: int) -> bool:
        sides = self.photos[["longer", "shorter", "aspect"]].iloc[[row, kept]]
        return bool((sides.max() > RESIZED * sides.min()).any())

    def _people_mask(self, row: int, kept: int, overlay: Overlay, reach: np.ndarray) -> np.ndarray:  # (GRID, GRID)
        """Where the same people may look or stand otherwise, which their faces decide, and where others walk past."""
        mask = np.zeros((GRID, GRID), bool)
        for photo, to_frame in ((row, np.eye(3)), (kept, np.linalg.pinv(overlay.homography))):
            for faces, around in ((self.faces, reach), (self.passers_by, _BODY)):
                for face in faces[photo].itertuples() if photo in faces else ():
                    corners = [face.x, face.y] + around.reshape(2, 2) * [face.width, face.height]
                    (left, top), (right, bottom) = (mapped(corners.clip(0, 1), to_frame) * GRID).clip(0, GRID)
                    mask[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = True
        return mask

    def _reach(self, row: int, seconds: float) -> np.ndarray:
        """How much of each person is left out of the comparison."""
        people = len(self.people(row))
        if people and (self.photos["flawed"].iat[row] or 0 < seconds <= _BURST_SECONDS):
            return _BODY
        # A lone sitter may have been taken for another, or replaced by one whose face is not found. Pixels can tell.
        return _HEAD if people > 1 or 0 < seconds <= GLANCE else np.zeros(4)


def _is_elsewhere(overlay: Overlay, people: np.ndarray) -> bool:
    """Whether what surrounds the `people` differs. A group can hide so much that the rest would hardly count."""
    surroundings = ~people & (overlay.inside > 0.5) & (overlay.energy[0, 2] > DETAIL)
    return bool(people.any() and surroundings.any() and overlay.correlation[2][surroundings].mean() < LINED_UP)


def _is_sharper_somewhere(overlay: Overlay) -> bool:
    """As when the focus lies on something else. Noise adds fine detail too, but none that the other frame shares."""
    gain = overlay.gain(1)
    if np.ptp(np.log(overlay.colours.mean(axis=(1, 2, 3)) + 1)) > _OTHER_EXPOSURE:
        return False
    sharper = (gain > _SHARPER) & (overlay.gain(0) > _SHARPER) & (overlay.correlation[2] > 0.7)
    softer = (gain < -_SHARPER) & (overlay.correlation[2] > 0.7)
    return overlay.mean(sharper) > _SHARPER_SHARE and overlay.mean(softer) > _SHARPER_SHARE / 2
