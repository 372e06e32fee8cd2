"""Each equation of the paper against a computation by hand."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from photoviews.heads.attention import ChannelAttention
from photoviews.heads.base import Architecture
from photoviews.heads.bradley_terry import REGULARISATION, bradley_terry
from photoviews.heads.graph import GraphConvolution, affinity, normalise
from photoviews.heads.multiview import MultiViewGraph
from photoviews.heads.sps_mvg import Comparison, HybridHead

E = math.e
NODES = torch.tensor([[[2.0, 0], [0, 1], [-3, 0]]])  # cosines: 0 between neighbours, -1 between the ends


def close(actual, expected):
    np.testing.assert_allclose(actual.detach(), expected, atol=1e-5)


def test_equation_1_is_a_row_softmax_made_symmetric():
    end, middle = E + 1 + 1 / E, E + 2
    side = (1 / end + 1 / middle) / 2
    expected = [[E / end, side, 1 / E / end], [side, E / middle, side], [1 / E / end, side, E / end]]
    close(affinity(NODES, -1)[0], expected)


def test_the_threshold_cuts_edges_and_keeps_the_diagonal():
    side = (1 / (E + 1) + 1 / (E + 2)) / 2
    close(affinity(NODES, -0.5)[0], [[E / (E + 1), side, 0], [side, E / (E + 2), side], [0, side, E / (E + 1)]])
    close(affinity(NODES, 2)[0], np.eye(3))


def test_the_star_keeps_only_the_centre_s_edges():
    assert (affinity(NODES, -1, centre=0)[0] > 0).tolist() == [[True] * 3, [True, True, False], [True, False, True]]


def test_equations_2_and_3():
    adjacency = torch.tensor([[[0.0, 1], [1, 2]]])  # with self loops the degrees are 2 and 4
    edge = 1 / math.sqrt(8)
    close(normalise(adjacency)[0], [[1 / 2, edge], [edge, 3 / 4]])
    layer = GraphConvolution(2)
    layer.first.weight.data, layer.second.weight.data = (
        torch.tensor([[1.0, 0], [0, -1]]),
        torch.tensor([[2.0, 5], [-1, 0]]),
    )
    # H = relu([[1, -4 edge], [2 edge, -3]]) keeps its first column; mixing that gives 3/4 and 5/2 edge.
    close(layer(torch.tensor([[[2.0, 0], [0, 4]]]), adjacency)[0], [[1.5, 0], [5 * edge, 0]])


@pytest.mark.parametrize("pooling, hidden", [("max", 3 + 4), ("avg", 2 + 1), ("max+avg", 10)])
def test_equations_4_and_5(pooling, hidden):
    nodes, gate = torch.tensor([[[1.0, 4], [3, -2]]]), ChannelAttention(2, pooling)
    gate.squeeze.weight.data, gate.excite.weight.data = torch.tensor([[1.0, 1]]), torch.tensor([[0.1], [-0.2]])
    first, second = 1 / (1 + E ** (-0.1 * hidden)), 1 / (1 + E ** (0.2 * hidden))
    close(gate(nodes)[0], [[first, 4 * second], [3 * first, -2 * second]])


def test_the_two_branches_are_added():
    torch.manual_seed(0)
    network, views = MultiViewGraph(Architecture([3, 5], channels=4), 1), [torch.randn(2, 3), torch.randn(2, 5)]
    nodes = torch.stack([network.projections[0](views[0]), network.projections[1](views[1])], 1)
    expected = network.convolution(nodes, affinity(nodes, 0)) + network.attention(nodes)
    close(network(views)[0], expected.flatten(1).detach())


def test_the_comparison_by_hand():
    compare = Comparison(1, 2, "subtract")
    compare.first.weight.data, compare.first.bias.data = torch.tensor([[1.0], [-2]]), torch.tensor([1.0, 0])
    compare.second.weight.data, compare.second.bias.data = torch.tensor([[3.0, 1]]), torch.tensor([-1.0])
    compare.last.weight.data = torch.tensor([[0.5]])
    # g(2) = 0.5 (3 * 3 + 0 - 1) = 4, and g(-2) = 0.5 (0 + 4 - 1) = 1.5
    close(compare(torch.tensor([[5.0]]), torch.tensor([[3.0]])), [2.5])


@given(
    st.integers(0, 999),
    st.sampled_from(["full", "star", "off"]),
    st.sampled_from(["none", "max", "avg", "max+avg"]),
    st.sampled_from(["subtract", "join"]),
)
def test_the_logit_is_antisymmetric(seed, graph, pooling, fusion):
    torch.manual_seed(seed)
    head = HybridHead(Architecture([3, 5], channels=8, graph=graph, pooling=pooling, fusion=fusion)).eval()
    head.linear.normal_()
    logits = head.compare(head.embed([torch.randn(2, 3), torch.randn(2, 5)]), torch.tensor([[0, 1], [1, 0], [1, 1]]))
    close(logits, [logits[0].item(), -logits[0].item(), 0])


@given(st.integers(0, 999), st.integers(2, 9))
def test_bradley_terry_is_the_penalised_logistic_fit(seed, count):
    rng = np.random.default_rng(seed)
    pairs = np.stack(np.triu_indices(count, 1), 1)
    chances = rng.uniform(0.02, 0.98, len(pairs))
    design = np.eye(count)[pairs[:, 0]] - np.eye(count)[pairs[:, 1]]
    model = LogisticRegression(alpha=REGULARISATION, fit_intercept=False, tol=1e-10, max_iter=1000)
    model.fit(np.r_[design, design], np.r_[0 * chances + 1, 0 * chances], np.r_[chances, 1 - chances])
    fitted = bradley_terry(torch.from_numpy(pairs), torch.from_numpy(chances), count).numpy()
    np.testing.assert_allclose(fitted - fitted.mean(), model.coef_[0], atol=0.01)


def test_bradley_terry_stays_finite_and_keeps_series_apart():
    pairs, sure = torch.tensor([[0, 1], [0, 2], [1, 2], [3, 4]]), torch.tensor([1.0, 1, 1, 0.3])
    together = bradley_terry(pairs, sure, 6)
    assert together[:3].diff().lt(0).all() and together.isfinite().all() and together[5] == 0
    assert torch.equal(together[:3], bradley_terry(pairs[:3], sure[:3], 3))
