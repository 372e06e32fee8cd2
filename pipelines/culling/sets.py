"""Frames that were shot to be merged or played, and so are kept whole."""

from itertools import pairwise

import cv2
import numpy as np
import pandas as pd

from photoviews.pipelines.culling.grouping import SAME_SERIES, Scenes, members
from photoviews.pipelines.culling.previews import Previews
from photoviews.pipelines.culling.regions import STEADY, movement
from photoviews.pipelines.datasets.pairs import components

BRACKET, FOCUS_STACK, PANORAMA = "exposure bracket", "focus stack", "panorama sweep"
TIME_LAPSE, STAR_TRAILS = "time-lapse", "star trails"

_PAUSE_SECONDS = 60  # the longest wait inside a bracket, a stack or a sweep
_LINED_UP = 0.6  # the least correlation of two layouts from one standpoint
_BREATHING = 0.025  # of the frame: the movement from a lens that zooms a little as it focuses
_SAMPLED_STEPS = 6  # of a set, whose steadiness is checked

_STEP_STOPS, _SPAN_STOPS = 0.2, 1.0  # the least step of a bracket and its least range; without EXIF, twice that
_IRREGULARITY = 0.35  # the most that its steps' standard deviation may be of their mean
_QUICK_SECONDS = 2  # nobody turns a dial in less, so the camera did

_LAPSE_FRAMES, _LAPSE_SECONDS = 5, 20  # the least of a time-lapse; bursts are regular too, and briefer
_LONG_EXPOSURE = 4  # seconds: no hand holds it, and stars need it
_NIGHT = 0.35  # median brightness

_SHARPER = 0.7  # log energy: twice the detail
_STACK_FRAMES, _SAMPLED_FRAMES = 3, 12  # the least of a stack, and the most that are overlaid
_SOFT_SHARE = 0.1  # of the frame, that even its best one has out of focus
_SAME_SHAPES = 0.75  # a correlation
_SWEEP_SHIFT = 0.22  # of the frame


def find_sets(scenes: Scenes, links: pd.DataFrame, previews: Previews, has_people: np.ndarray) -> pd.DataFrame:
    """For each photo in a set, the `kind` of the set and a `set` number."""
    count, order = len(has_people), scenes.shooting.order()
    recent = links[~(links["pause"] > _PAUSE_SECONDS)]
    still = recent[(recent["near"] >= _LINED_UP) & (recent["shift"] < _SWEEP_SHIFT / 2)]
    standpoints = _linked(still, order)
    # People before a tripod pose at regular times and distances too, and their frames are to be chosen from.
    empty = [rows for rows in standpoints if has_people[rows].mean() < 0.5]
    # A frame in two sets joins them, as in a bracketed panorama, and takes the later name.
    found = [(FOCUS_STACK, rows) for rows in empty if _is_focus_stack(rows, scenes, previews)]
    found += [(BRACKET, rows) for standpoint in standpoints for rows in _brackets(standpoint, scenes, previews)]
    places = _linked(links[(links["chance"] >= SAME_SERIES) | (links["near"] >= _LINED_UP)], order)
    lapses = [lapse for rows in places if len(rows) >= _LAPSE_FRAMES for lapse in _lapses(rows, scenes, previews)]
    found += [(kind, rows) for kind, rows in lapses if has_people[rows].mean() < 0.5]
    found += [(PANORAMA, rows) for rows in _panoramas(recent, order)]
    kinds = np.full(count, "", object)
    for kind, rows in found:
        kinds[rows] = kind
    codes = components(count, [np.stack([rows[:-1], rows[1:]], axis=1) for _, rows in found])
    return pd.DataFrame({"set": codes, "kind": kinds})[kinds != ""]


def _linked(links: pd.DataFrame, order: np.ndarray) -> list[np.ndarray]:
    """The rows of each group that the links connect, in order of shooting."""
    return [rows for rows in members(components(len(order), [links[["a", "b"]].to_numpy()]), order) if len(rows) > 1]


def _is_steady(rows: np.ndarray, previews: Previews, limit: float = STEADY) -> bool:
    steps = list(pairwise(rows.tolist()))
    sample = steps[:: -(-len(steps) // _SAMPLED_STEPS)]
    return bool(np.quantile([movement(previews.homography(*step)) for step in sample], 0.75) < limit)


def _brackets(rows: np.ndarray, scenes: Scenes, previews: Previews) -> list[np.ndarray]:
    """Frames that the camera marks as one, or regular steps of exposure from a camera that was steady or quick."""
    frames = scenes.shooting.frames.iloc[rows]
    if (marked := frames["bracketed"] > 0).sum() >= 2:
        return [rows[marked]]
    brightness = 2.2 * scenes.focus["log_exposure"].to_numpy()[rows] / np.log(2)  # stops
    if np.ptp(brightness) < _SPAN_STOPS / 2:
        return []
    if (frames["shutter"] > 0).all():
        stops = np.log2(frames["shutter"] * frames["iso"].replace(0, 100) / frames["aperture"].replace(0, 1) ** 2)
        # A camera that follows changing light changes its settings and keeps the picture as bright.
        settings = [values for values in (frames["bias"], stops) if _is_regular(values.to_numpy(), _SPAN_STOPS)]
        is_stepped = any(np.corrcoef(values, brightness)[0, 1] > 0.7 for values in settings)
    else:
        is_stepped = _is_regular(brightness, 2 * _SPAN_STOPS) or _is_regular(frames["bias"].to_numpy(), _SPAN_STOPS)
    is_quick = np.median(scenes.shooting.pauses(np.stack([rows[:-1], rows[1:]], axis=1))) <= _QUICK_SECONDS
    return [rows] if is_stepped and (is_quick or _is_steady(rows[np.argsort(brightness)], previews)) else []


def _is_regular(stops: np.ndarray, least_span: float) -> bool:
    """Three or more levels in even steps. A level may be shot more than once."""
    levels = [stops.min()]
    for value in np.sort(stops):
        if value >= levels[-1] + _STEP_STOPS:
            levels.append(value)
    steps = np.diff(levels)
    return bool(len(steps) >= 2 and steps.sum() >= least_span and steps.std() <= _IRREGULARITY * steps.mean())


def _lapses(place: np.ndarray, scenes: Scenes, previews: Previews) -> list[tuple[str, np.ndarray]]:
    """Runs at one interval from a steady camera, in which no frame is blurred."""
    seconds, found = scenes.shooting.seconds(np.stack([place[:-1], place[1:]], axis=1)), []
    # Clocks give whole seconds, so a long interval may be out by one.
    same_interval = np.abs(np.diff(seconds)) <= np.minimum(0.15 * seconds[1:], 1) + 0.02 * seconds[1:]
    for first, last in np.flatnonzero(np.diff(np.r_[False, same_interval & (seconds[1:] >= 1), False])).reshape(-1, 2):
        rows = place[first : last + 2]
        if len(rows) < _LAPSE_FRAMES or seconds[first : last + 1].sum() < _LAPSE_SECONDS:
            continue
        shutter, focus = scenes.shooting.frames["shutter"].iloc[rows].median(), scenes.focus.iloc[rows]
        if shutter >= _LONG_EXPOSURE:
            is_trails = focus["median"].median() < _NIGHT and shutter >= seconds[first] / 2
            found.append((STAR_TRAILS if is_trails else TIME_LAPSE, rows))
        elif focus["sharpness"].diff().abs().quantile(0.9) < _SHARPER / 4 and _is_steady(rows, previews):
            found.append((TIME_LAPSE, rows))
    return found


def _is_focus_stack(rows: np.ndarray, scenes: Scenes, previews: Previews) -> bool:
    """Frames at one exposure that are each the sharpest somewhere, while none is sharp nearly everywhere."""
    focus = scenes.focus.iloc[rows]
    if len(rows) < _STACK_FRAMES or focus["log_exposure"].std() > 0.1:
        return False
    rough = focus.filter(regex=r"^detail_\d\d$").to_numpy()  # (frames, 16), which spares most bursts the overlays
    if (rough.max(axis=0) - rough).max(axis=1).min() < _SHARPER / 2 or not _is_steady(rows, previews, _BREATHING):
        return False
    sample = rows[:: -(-len(rows) // _SAMPLED_FRAMES)]
    overlays = [previews.overlay(sample[len(sample) // 2], row) for row in sample]
    detail = np.array([cv2.blur(overlay.energy[1, 0], (3, 3)) for overlay in overlays])  # (frames, grid, grid)
    shortfall = detail.max(axis=0) - detail
    varied = shortfall.max(axis=0) > _SHARPER
    if (shortfall > _SHARPER).mean(axis=(1, 2)).min() < _SOFT_SHARE:
        return False
    # Other text has detail in other places too. Focus leaves the coarsest shapes as they are.
    is_same = np.median([overlay.correlation[-1][varied].mean() for overlay in overlays]) > _SAME_SHAPES
    return bool(is_same and np.bincount(shortfall.argmin(axis=0)[varied]).max() < 0.8 * varied.sum())


def _panoramas(links: pd.DataFrame, order: np.ndarray) -> list[np.ndarray]:
    """Frames that overlap side by side, with one that has a neighbour on either hand."""
    sweeps = links[(links["best"] >= 0.55) & (links["shift"] >= _SWEEP_SHIFT) & (links["best"] >= links["near"])]
    is_middle, is_repeated = np.zeros((2, len(order)), bool)
    for axis in ("across", "down"):
        forwards, backwards = sweeps[sweeps[axis] >= _SWEEP_SHIFT], sweeps[sweeps[axis] <= -_SWEEP_SHIFT]
        is_middle[list({*forwards["a"], *backwards["b"]} & {*forwards["b"], *backwards["a"]})] = True
    # Several shots of each view are bursts along a scene, to be culled like any others.
    is_repeated[links.loc[(links["near"] >= 0.75) & (links["shift"] <= 0.07), ["a", "b"]].to_numpy()] = True
    return [rows for rows in _linked(sweeps, order) if is_middle[rows].any() and is_repeated[rows].mean() <= 0.5]
