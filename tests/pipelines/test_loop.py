import numpy as np
import pytest
import torch

from photoviews.heads.dropout import Dropout
from photoviews.pipelines.training.loop import State


def after(*losses):
    history = [{"validation_loss": loss} for loss in losses]
    return State(epoch=len(losses), best_epoch=int(np.argmin(losses)), history=history)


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
    assert after(*losses).is_promising(2, from_scratch) == goes_on


def test_dropout_keeps_the_mean_and_spends_no_shared_random_numbers():
    dropout, ones, shared = Dropout(0.25), torch.ones(200, 200), torch.get_rng_state()
    dropped = dropout(ones)
    assert dropped.unique().tolist() == pytest.approx([0, 4 / 3]) and dropped.mean() == pytest.approx(1, abs=0.01)
    assert not dropout(ones).equal(dropped) and torch.get_rng_state().equal(shared)
    dropout.reseed(0)
    assert dropout(ones).equal(dropped) and dropout.eval()(ones).equal(ones)
