import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.linear_model import BayesianRidge
from sklearn.preprocessing import StandardScaler

from photoviews.heads.calibration import softmax_scale
from photoviews.heads.reducer import Reducer
from photoviews.heads.ridge import Observations, fit_ridge


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def fitted(inputs, targets, widths):
    return fit_ridge([Observations(inputs, targets, torch.arange(len(inputs)) % 5, len(inputs))], widths)


def test_one_view_is_scikit_learn_s_bayesian_ridge():
    inputs = torch.randn(120, 30)
    targets = inputs @ torch.randn(30, 1) + 4 * torch.randn(120, 1)
    noise_prior = {"alpha_1": 10, "alpha_2": 5 * float(targets.square().mean())}  # twenty rows of half noise
    expected = BayesianRidge(fit_intercept=False, **noise_prior).fit(inputs, targets[:, 0]).coef_
    np.testing.assert_allclose(fitted(inputs, targets, [30])[0][:, 0], expected, atol=0.01)


def test_a_useless_view_is_shrunk_away():
    inputs = torch.randn(100, 205)
    weights, _ = fitted(inputs, inputs[:, :5].sum(1, keepdim=True) + torch.randn(100, 1), [5, 200])
    assert weights[:5].min() > 0.6 and weights[5:].norm() < 0.3


def test_held_out_predictions_have_not_seen_their_rows():
    inputs, targets = torch.randn(200, 300), torch.randn(200, 1)
    weights, held_out = fitted(inputs, targets, [300])
    assert np.corrcoef((inputs @ weights)[:, 0], targets[:, 0])[0, 1] > 0.6
    assert abs(np.corrcoef(held_out[:, 0], targets[:, 0])[0, 1]) < 0.25


def test_calibration_finds_the_true_scale():
    scores = torch.randn(20_000, 4)
    labels = torch.multinomial((2.5 * scores).softmax(1), 1)[:, 0]
    assert softmax_scale(scores, labels) == pytest.approx(2.5, rel=0.05)


def test_the_reducer_standardises():
    values = torch.randn(50, 4) * torch.tensor([1, 10, 0.1, 0]) + 3
    expected = StandardScaler().fit_transform(values)
    np.testing.assert_allclose(Reducer.fit(values, 0, shared_scale=False)(values), expected, atol=1e-4)


def test_the_reducer_keeps_what_differs_inside_series():
    series = torch.arange(100).repeat_interleave(3)
    values = 0.01 * torch.randn(300, 40)
    values[:, :6] += torch.randn(100, 6)[series]
    values[:, 39] += 0.4 * torch.randn(300)
    plain, inside = (Reducer.fit(values, 5, True, groups).basis for groups in (None, series))
    assert plain[39].norm() / plain[:, 0].norm() < 0.3 and inside[39].norm() / inside[:, 0].norm() > 0.95


def test_the_reducer_keeps_the_principal_subspace():
    values = torch.randn(300, 5) @ torch.randn(5, 40) + 0.1 * torch.randn(300, 40)
    basis = torch.nn.functional.normalize(Reducer.fit(values, 5, shared_scale=True).basis, dim=0)
    assert np.linalg.norm(PCA(5).fit(values).components_ @ basis.numpy(), axis=1).min() > 0.999
