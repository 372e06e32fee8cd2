import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestCentroid
from torch.nn.functional import one_hot

from photoviews.heads.base import Architecture
from photoviews.heads.episodes import draw_episodes, episode_accuracy, one_shot_accuracy
from photoviews.heads.fewshot import FewShotHead, LinearProbe, Siamese

EIGHT = Architecture([8])


@pytest.fixture
def pool():
    torch.manual_seed(0)
    labels = torch.arange(120) % 6
    return torch.randn(6, 8)[labels] + 1.5 * torch.randn(120, 8), labels


def test_class_means_are_scikit_learn_s_nearest_centroid(pool):
    values, labels = pool
    said = FewShotHead(EIGHT).score(values[33:], values[:33], one_hot(labels[:33]).float()).argmax(1)
    assert said.tolist() == NearestCentroid().fit(values[:33], labels[:33]).predict(values[33:]).tolist()


def test_the_probe_is_class_weighted_ridge_regression(pool):
    values, labels = pool
    members, with_bias = one_hot(labels[:33]).float(), np.c_[values, np.ones(120)]
    weights = (members.sum(0).mean() / members.sum(0))[labels[:33]]
    ridge = Ridge(LinearProbe.PENALTY, fit_intercept=False).fit(with_bias[:33], members - 1 / 6, weights.numpy())
    np.testing.assert_allclose(
        LinearProbe(EIGHT).score(values[33:], values[:33], members), ridge.predict(with_bias[33:]), atol=1e-4
    )


@torch.no_grad()
def test_the_siamese_head_is_equation_4(pool):
    head = Siamese(EIGHT).eval()
    head.out.weight.normal_()
    a, b = head.embed([pool[0][:2]])
    assert len(head.layers) == 4 and a.shape == (512,)
    expected = float(head.out.weight[0] @ (a - b).abs() / 512**0.5 + head.out.bias)
    assert (head.similarity(a[None], b[None]).item(), head.similarity(b[None], a[None]).item()) == pytest.approx(
        (expected,) * 2, abs=1e-4
    )


@given(st.lists(st.integers(3, 9), min_size=3, max_size=7), st.integers(0, 99))
def test_episodes_hold_distinct_photos_of_distinct_classes(sizes, seed):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.repeat_interleave(torch.tensor(sizes))[torch.randperm(sum(sizes), generator=generator)]
    for episode in draw_episodes(labels, 10, 3, 3, generator):
        assert len(episode.unique()) == 9 and len(labels[episode].unique()) == 3
        assert (labels[episode] == labels[episode[:, :1]]).all()


@torch.no_grad()
@pytest.mark.parametrize("build", [FewShotHead, LinearProbe, Siamese])
def test_batched_episodes_equal_a_loop(pool, build):
    head = build(EIGHT).eval()
    embedded, rows = head.embed([pool[0]]), draw_episodes(pool[1], 20, 4, 5, torch.Generator().manual_seed(0))
    members, truth = one_hot(torch.arange(4).repeat_interleave(2)).float(), torch.arange(4).repeat_interleave(3)
    scores = [head.score(embedded[one[:, 2:].flatten()], embedded[one[:, :2].flatten()], members) for one in rows]
    expected = [(score.argmax(1) == truth).float().mean() for score in scores]
    np.testing.assert_allclose(episode_accuracy(head, embedded, rows, 2), expected)


def test_the_paper_s_protocol_by_hand():
    head = FewShotHead(EIGHT)
    head.examples, head.members = torch.tensor([[3.0], [1], [2]]), one_hot(torch.tensor([0, 0, 1])).float()
    # One of class 0's two examples is more similar to the query than class 1's example, and one is less.
    chance = one_shot_accuracy(head, torch.ones(1, 1), torch.tensor([0]), 2000, torch.Generator().manual_seed(0))
    assert chance.item() == pytest.approx(0.5, abs=0.04)
