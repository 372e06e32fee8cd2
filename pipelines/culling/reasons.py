"""Why one frame lost to another, in words that the `focus` view bears out."""

import numpy as np
import pandas as pd


def faults_against(frames: pd.DataFrame, better: pd.DataFrame) -> list[list[str]]:
    """For each row of `frames`, its measured faults beside the same row of `better`. Both hold the focus view."""
    frames, better = frames.reset_index(drop=True), better.reset_index(drop=True)
    change = frames - better
    # Detail falls with contrast too, so a dark frame is not called blurred for being dark.
    dimming = 2 * np.log((frames["contrast"] + 0.005) / (better["contrast"] + 0.005)).clip(upper=0)
    centre, border = change["middle_centre"] - dimming, change["middle_border"] - dimming
    subject = (centre < -0.4) & (border > -0.2) & (change["sharpness_centre"] < -0.15)
    noisier = (change["noise"] - change["log_exposure"].clip(lower=0) > 0.5) & (frames["noise"] > np.log(2))
    # Clumped noise on a textured scene shows only as fine energy far beyond any gain in coarse detail.
    noisier |= change["fine_floor"] - 2 * change["coarse_detail"].clip(lower=0) > 2
    softer = (change["middle_detail"] - dimming < -0.1) & (change["sharpness"] < -0.05)
    measured = {
        "blurred in the centre": subject & ~noisier,  # noise hides detail, so blur under it is not claimed
        "less sharp": softer & ~subject & ~noisier,
        "noisier": noisier,
        "more blown highlights": frames["clipped_white"] ** 2 - better["clipped_white"] ** 2 > 0.04,
        "darker": (change["log_exposure"] < -0.3) & (frames["exposure"] < 0.4),
        "more tilted": (change["level"] < -0.08) & (change["askew"] > 0.08),
    }
    names = np.array(list(measured))
    return [names[row].tolist() for row in np.stack(list(measured.values()), axis=1)]


_VIRTUES = {
    "blurred in the centre": "sharper in the centre",
    "less sharp": "sharper",
    "noisier": "less noisy",
    "more blown highlights": "fewer blown highlights",
    "darker": "brighter",
    "more tilted": "more level",
}


def reason(faults: list[str], is_best: bool) -> str:
    """`faults` are the frame's own or, for the best frame, those of the next."""
    if is_best and faults:
        return f"{' and '.join(_VIRTUES[fault] for fault in faults[:2])} than the next frame"
    if is_best:
        return "best of its series, though little sets it apart from the next"
    if faults:
        return f"{' and '.join(faults[:2])} than the best frame"
    return "ranked below the best frame, with no fault that stands out"
