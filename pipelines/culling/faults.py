"""The measured faults of one frame beside another, from the `focus` view."""

import numpy as np
import pandas as pd

# What a frame is beside one that lacks the fault, and what that one is.
OPPOSITES = {
    "less sharp in the centre": "sharper in the centre",
    "less sharp": "sharper",
    "noisier": "less noisy",
    "more overexposed": "less overexposed",
    "darker": "brighter",
    "lower in contrast": "higher in contrast",
    "more tilted": "more level",
}


def faults_against(frames: pd.DataFrame, better: pd.DataFrame) -> list[list[str]]:
    """For each row of `frames`, its faults beside the same row of `better`, the gravest first."""
    own, other = (dict(zip(table.columns, table.to_numpy().T, strict=True)) for table in (frames, better))
    change = {name: own[name] - other[name] for name in own}
    contrast = np.log((own["contrast"] + 0.005) / (other["contrast"] + 0.005))
    # Detail falls with contrast too, so a dark frame is not called blurred for being dark.
    dimming = 2 * contrast.clip(max=0)
    centre, border = change["middle_centre"] - dimming, change["middle_border"] - dimming
    in_centre = (centre < -0.4) & (border > -0.2) & (change["sharpness_centre"] < -0.15)
    noise = np.where(own["noise"] > np.log(2), change["noise"] - change["log_exposure"].clip(min=0), 0) / 0.5
    # Clumped noise on a textured scene shows only as fine energy far beyond any gain in coarse detail.
    noise = np.maximum(noise, (change["fine_floor"] - 2 * change["coarse_detail"].clip(min=0)) / 2)
    softness = np.minimum((dimming - change["middle_detail"]) / 0.1, -change["sharpness"] / 0.05)
    darkness = np.where(own["exposure"] < 0.4, -change["log_exposure"] / 0.3, 0)
    glare = (own["clipped_white"] ** 2 - other["clipped_white"] ** 2) / 0.04
    glare = np.where(darkness > 1, 0, glare)  # "overexposed and darker" would read as nonsense
    # Each is in units of the least difference that is named. Noise hides detail, so blur under it is not claimed.
    sizes = {
        "less sharp in the centre": np.where(in_centre & (noise < 1), -centre / 0.4, 0),
        "less sharp": np.where(~in_centre & (noise < 1), softness.clip(min=0), 0) ** 0.5,
        "noisier": noise,
        "more overexposed": np.maximum(glare, np.where(own["exposure"] > 0.7, change["log_exposure"] / 0.3, 0)),
        "darker": darkness,
        "lower in contrast": np.where((darkness < 1) & (glare < 1) & (softness < 1), -contrast / 0.25, 0),
        "more tilted": np.minimum(-change["level"], change["askew"]) / 0.08,
    }
    names, values = np.array(list(sizes)), np.nan_to_num(np.stack(list(sizes.values()), axis=1))
    return [names[order][row[order] > 1].tolist() for row, order in zip(values, np.argsort(-values), strict=True)]
