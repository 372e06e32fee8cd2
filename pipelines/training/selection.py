"""Which epoch to keep, and when to stop."""

import math
from collections.abc import Callable, Sequence

import pandas as pd
from scipy.special import stdtrit

_LEAST_GAIN = 0.003  # the share of the validation loss that counts as progress
_STALL = 0.01  # within this share of its first loss, a new network has not begun to learn


def is_promising(losses: Sequence[float], best_epoch: int, patience: int, from_scratch: bool) -> bool:
    """Whether to train another epoch, given the validation losses from epoch 0 on."""
    if not patience:
        return True
    if from_scratch and math.isclose(losses[-1], losses[0], rel_tol=_STALL):
        return True  # a new network can sit at chance for many epochs
    if len(losses) > best_epoch + patience:
        return False
    recent, earlier = losses[-patience:], losses[:-patience]
    return min(recent) < (1 - _LEAST_GAIN) * min(earlier, default=math.inf)


def beats(outcomes: pd.DataFrame, start: pd.DataFrame, alpha: float, measure: Callable[[pd.DataFrame], float]) -> bool:
    """Whether `outcomes` `measure` no lower than `start`, with a loss that is lower at the significance `alpha`.

    A one-sided, paired t-test on the loss summed over each unit. An `alpha` of one half asks only for a lower mean.
    """
    if measure(outcomes) < measure(start):
        return False
    gain = (start["loss"] - outcomes["loss"]).groupby(outcomes["unit"]).sum()
    margin = stdtrit(len(gain) - 1, 1 - alpha) * gain.sem() if alpha < 0.5 else 0
    return bool(gain.mean() > margin)
