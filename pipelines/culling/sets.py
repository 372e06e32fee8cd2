"""Frames that were shot to be merged, and so are kept whole: exposure brackets and panorama sweeps."""

import numpy as np
import pandas as pd

from photoviews.pipelines.datasets.pairs import components

BRACKET, PANORAMA = "exposure bracket", "panorama sweep"

_PAUSE_SECONDS = 60  # the longest wait between two frames of a set
_STEP_STOPS = 0.25  # the least step between exposures
_SPAN_STOPS = 1.0  # and their least range; without EXIF, twice that
_SWEEP_SHIFT = 0.22  # of the frame


def find_sets(links: pd.DataFrame, capture: pd.DataFrame) -> pd.DataFrame:
    """For each photo in a set, the `kind` of the set and a `set` number."""
    links = links[~(links["seconds"] > _PAUSE_SECONDS)].assign(shift=lambda t: t[["across", "down"]].abs().max(axis=1))
    brackets, panoramas = _brackets(links, capture), _panoramas(links, len(capture))
    # A bracketed panorama is one set.
    members = [np.flatnonzero(codes >= 0) for codes in (brackets, panoramas)]
    ties = [
        np.stack([rows, pd.Series(rows).groupby(codes[rows]).transform("first")], axis=1).astype(np.int64)
        for rows, codes in zip(members, (brackets, panoramas), strict=True)
    ]
    sets = pd.DataFrame({"set": components(len(capture), ties), "kind": np.where(panoramas >= 0, PANORAMA, BRACKET)})
    return sets[(brackets >= 0) | (panoramas >= 0)]


def _brackets(links: pd.DataFrame, capture: pd.DataFrame) -> np.ndarray:  # (photos,) codes, or -1
    """Frames that line up, at three or more exposures."""
    light = capture["shutter"] * capture["iso"].replace(0, 100) / capture["aperture"].replace(0, 1) ** 2
    stops = np.log2(light.where(light > 0))
    from_exif = stops.notna()
    frames = capture.assign(stops=stops.fillna(capture["brightness"]), from_exif=from_exif)

    a, b = links["a"].to_numpy(), links["b"].to_numpy()
    timed = links["seconds"].notna() & from_exif.to_numpy()[a] & from_exif.to_numpy()[b]
    # Without EXIF, only a camera that held still tells a bracket from three tries at the exposure.
    aligned = np.where(timed, links["near"] >= 0.6, (links["near"] >= 0.85) & (links["shift"] <= 0.04))
    codes = components(len(frames), [np.stack([a, b], axis=1)[aligned]])
    shared = np.bincount(codes)[codes] > 1
    groups = frames[shared].groupby(codes[shared])
    spans = groups[["stops", "brightness", "bias"]].max() - groups[["stops", "brightness", "bias"]].min()
    flagged = groups["bracketed"].sum() >= 2
    found = [
        code
        for code in spans.index[flagged | (spans["brightness"] >= _SPAN_STOPS / 2)]
        if flagged[code] or _is_bracket(groups.get_group(code))
    ]
    return np.where(np.isin(codes, found), codes, -1)


def _is_bracket(frames: pd.DataFrame) -> bool:
    if _steps(frames["bias"], _STEP_STOPS) >= 3:
        return True
    span = _SPAN_STOPS if frames["from_exif"].all() else 2 * _SPAN_STOPS
    stepped = min(_steps(frames["stops"], span / 4), _steps(frames["brightness"], _STEP_STOPS)) >= 3
    # A camera that follows changing light changes its settings and keeps the picture as bright.
    return bool(stepped and np.ptp(frames["stops"]) >= span and frames["stops"].corr(frames["brightness"]) > 0.7)


def _steps(values: pd.Series, least: float) -> int:
    """How many of the values lie at least `least` apart."""
    count, last = 0, -np.inf
    for value in np.sort(values):
        if value >= last + least:
            count, last = count + 1, value
    return count


def _panoramas(links: pd.DataFrame, count: int) -> np.ndarray:  # (photos,) codes, or -1
    """Frames that overlap side by side, with one that has a neighbour on either hand."""
    sweeps = links[(links["best"] >= 0.55) & (links["shift"] >= _SWEEP_SHIFT) & (links["best"] >= links["near"])]
    codes = components(count, [sweeps[["a", "b"]].to_numpy()])
    middles = [np.empty(0, np.int64)]
    for axis in ("across", "down"):
        forwards, backwards = sweeps[sweeps[axis] >= _SWEEP_SHIFT], sweeps[sweeps[axis] <= -_SWEEP_SHIFT]
        middles.append(np.intersect1d([*forwards["a"], *backwards["b"]], [*forwards["b"], *backwards["a"]]).astype(int))
    # Several shots of each view are bursts along a scene, to be culled like any others.
    repeats = links[(links["near"] >= 0.75) & (links["shift"] <= 0.07)]
    repeated = pd.Series(np.isin(np.arange(count), repeats[["a", "b"]])).groupby(codes).transform("mean") > 0.5
    return np.where(np.isin(codes, codes[np.concatenate(middles)]) & ~repeated, codes, -1)
