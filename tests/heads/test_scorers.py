"""The scoring ensemble, PAC-Net and PANet, against computations by hand."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import f_oneway

from photoviews.heads.base import Architecture
from photoviews.heads.catalog import HEADS
from photoviews.heads.dropout import Dropout
from photoviews.heads.labels import RankLabels
from photoviews.heads.members import MemberLinear
from photoviews.heads.pac_net import PacNet
from photoviews.heads.panet import ParallelAttention
from photoviews.heads.scale import compare_between_series
from photoviews.heads.scoring_mvg import ScoringMvg

SMALL = Architecture([4, 6], cells=[1, 2], members=3, channels=8, fusion="score")


def sigmoid(value):
    return 1 / (1 + math.exp(-value))


def labels(pairs, preference, scores):
    photos = torch.arange(len(scores))
    return RankLabels(torch.tensor(pairs), torch.tensor(preference), photos, photos, torch.tensor(scores))


@torch.no_grad()
def test_each_member_is_a_linear_layer_of_its_own():
    torch.manual_seed(0)
    layer, values = MemberLinear(3, 2, members=4), torch.randn(4, 5, 6, 3)
    for member, (weight, bias) in enumerate(zip(layer.weight.chunk(4), layer.bias.chunk(4), strict=True)):
        np.testing.assert_allclose(layer(values)[member], values[member] @ weight.T + bias, atol=1e-6)
        np.testing.assert_allclose(layer.shared(values[0, 0])[member], values[0, 0] @ weight.T + bias, atol=1e-6)


def test_the_scoring_loss_by_hand():
    head = ScoringMvg(SMALL)
    head.scale.is_absolute.fill_(True)
    # One pair has scores, and one has only a preference.
    loss = head.loss(torch.tensor([[0.1], [0.0], [0.3]]), labels([[0, 1], [2, 1]], [1.0, 0.8], [0.5, 0.3, math.nan]))
    pairs = [(sigmoid(6 * 0.2), sigmoid(6 * 0.1)), (0.8, sigmoid(6 * 0.3))]
    entropy = np.mean([-target * math.log(said) - (1 - target) * math.log(1 - said) for target, said in pairs])
    assert loss.item() == pytest.approx(entropy + (0.4**2 + 0.3**2) / 3, abs=1e-5)


@given(st.integers(0, 999))
def test_scores_compare_between_series_where_their_f_statistic_passes_one(seed):
    scores = torch.randn(4, 3, generator=torch.Generator().manual_seed(seed))
    series = torch.arange(4).repeat_interleave(3)
    assert compare_between_series(scores.ravel(), series) == (f_oneway(*scores).statistic > 1)
    assert not compare_between_series(scores.argsort(1).float().ravel(), series)


def test_pac_net_weighs_a_pair_by_its_gap(monkeypatch):
    head = PacNet(SMALL)
    monkeypatch.setattr(head, "compare", lambda embedded, pairs: torch.tensor([2.0, -1.0]))
    loss = head.loss(torch.empty(0), labels([[0, 1], [1, 2]], [1.0, 1.0], [0.9, 0.3, 0.1]))
    assert loss.item() == pytest.approx((-0.6 * math.log(sigmoid(2)) - 0.2 * math.log(sigmoid(-1))) / 0.8)
    assert head.network.convolution is None and head.network.attention is None


def test_panet_s_attention_by_hand():
    unit = ParallelAttention(1)
    for layer in (unit.key[0], unit.key[2], unit.gate[0], unit.gate[2]):
        torch.nn.init.ones_(layer.weight)
    for layer in (unit.key[0], unit.key[2]):
        torch.nn.init.zeros_(layer.bias)
    # Cells of 1 and -2 give V = relu(x) * x = (1, 0).
    expected = [sigmoid(0.5 + 1) * (1 - 2) / 2, (sigmoid(2) * 1 + sigmoid(0) * -2) / 2]
    assert unit(torch.tensor([[[1.0], [-2.0]]]))[0].tolist() == pytest.approx(expected)


@torch.no_grad()
@given(st.integers(0, 999), st.sampled_from([head for kind in ("series", "score") for head in HEADS[kind].values()]))
def test_every_ranking_head_is_antisymmetric_and_scores_a_photo_alone(seed, head_class):
    torch.manual_seed(seed)
    head, views = head_class.build(SMALL).eval(), [torch.randn(3, 4), torch.randn(3, 6)]
    head.linear.normal_()
    embedded = head.embed(views)
    forwards, backwards, itself = head.compare(embedded, torch.tensor([[0, 1], [1, 0], [2, 2]])).tolist()
    assert (forwards + backwards, itself) == pytest.approx((0, 0), abs=1e-5)
    np.testing.assert_allclose(
        head.rate(head.embed([view[1:2] for view in views])), head.rate(embedded)[1:2], atol=1e-5
    )


@pytest.mark.parametrize("share", [0.1, 0.2, 0.9])
def test_dropout_drops_its_share_everywhere_and_keeps_the_mean(share):
    torch.manual_seed(0)
    layer, ones = Dropout(share), torch.ones(20_001, 3, 7)
    dropped = layer(ones)
    assert (dropped == 0).float().mean(0).sub(share).abs().max() < 0.015
    assert dropped.mean().item() == pytest.approx(1, abs=0.02) and layer.eval()(ones).equal(ones)


def test_chances_near_one_still_order_the_photos():
    head = ScoringMvg(Architecture([2])).eval()
    ratings = head.rate(torch.tensor([[3.5], [4.0], [4.5]]))  # log odds of over 20
    assert (ratings.diff() > 0).all()
