import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from photoviews.pipelines.tasks.base import Task
from photoviews.pipelines.training.selection import beats, is_promising


@pytest.mark.parametrize(
    "losses, from_scratch, goes_on",
    [
        ((0.693, 0.693, 0.694, 0.693, 0.694), True, True),  # still at chance
        ((0.693, 0.693, 0.694, 0.693, 0.694), False, False),  # a fitted head that gains nothing
        ((0.693, 0.69, 0.72, 0.75), True, False),  # overfitting
        ((0.693, 0.62, 0.6199, 0.6198), True, False),  # gains too small to matter
        ((0.693, 0.62, 0.63, 0.61), True, True),
    ],
)
def test_when_training_stops(losses, from_scratch, goes_on):
    assert is_promising(losses, int(np.argmin(losses)), 2, from_scratch) == goes_on


def outcomes(losses, correct=1.0):
    """Two items a unit."""
    return pd.DataFrame({"loss": losses, "correct": correct, "unit": np.arange(len(losses)) // 2})


@pytest.mark.parametrize("seed", range(5))
def test_the_gate_is_a_paired_t_test_over_units(seed):
    rng = np.random.default_rng(seed)
    start = rng.uniform(0.3, 0.9, 24)
    now = start - rng.normal(0.06, 0.08, 24)
    chance = ttest_rel(start.reshape(-1, 2).sum(1), now.reshape(-1, 2).sum(1), alternative="greater").pvalue
    assert beats(outcomes(now), outcomes(start), 1.05 * chance, Task.measure)
    assert not beats(outcomes(now), outcomes(start), 0.95 * chance, Task.measure)


def test_the_gate_refuses_a_lower_loss_that_is_less_accurate_or_rests_on_one_unit():
    start = np.linspace(0.4, 0.8, 24)
    assert not beats(outcomes(start / 2, correct=0.9), outcomes(start), 0.002, Task.measure)
    assert not beats(outcomes(start[:2] / 2), outcomes(start[:2]), 0.002, Task.measure)
    assert beats(outcomes(start / 2), outcomes(start), 0.002, Task.measure) and not beats(
        outcomes(start), outcomes(start), 0.5, Task.measure
    )
