"""A network's inner layers in 8-bit integers, within the cosine that views promise.

Plain rounding falls to a cosine of 0.95, because a few channels are far larger than the rest. Three steps prevent that:

1. Each channel's size is shared between input and weights (Xiao et al. 2023, "SmoothQuant").
2. In a transformer, a Hadamard rotation spreads what stands out over its neighbours (Ashkboos et al. 2024, "QuaRot").
3. The step between levels comes from each token's or photo's own largest value, so no photo is ever clipped.

The modules compute in floats, in the pattern that OpenVINO turns into integer kernels.
"""

from dataclasses import dataclass

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

from photoviews.featurestore.backbones.network import Network

_TOP, _MIDDLE = 255, 128  # of an input's levels
_ROTATED_CHANNELS = 32
_QUIET_SHARE = 0.3  # of a typical channel's size, added to each: one that is silent in the sample may not be elsewhere
_TINY = 1e-9


@dataclass(frozen=True)
class Channels:
    """Of a layer's input, over the sample. Each is (channels,)."""

    mean: Tensor
    spread: Tensor
    peak: Tensor


@torch.no_grad()
def to_eight_bit(network: Network, stages: tuple[str, ...], sample: Tensor) -> None:
    """Replaces the dense layers whose names start with one of `stages`. `sample` is (photos, size, size, 3) uint8."""
    layers = {
        name: layer
        for name, layer in network.model.named_modules()
        if name.startswith(stages) and isinstance(layer, nn.Linear | nn.Conv2d) and getattr(layer, "groups", 1) == 1
    }
    seen: dict[nn.Module, Channels] = {}

    def observe(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        values = (inputs[0] if isinstance(layer, nn.Linear) else inputs[0].movedim(1, -1)).flatten(0, -2)
        seen[layer] = Channels(values.mean(0), values.std(0), values.amax(0))

    hooks = [layer.register_forward_pre_hook(observe) for layer in layers.values()]
    network(sample)
    for hook in hooks:
        hook.remove()
    for name, layer in layers.items():
        if layer in seen:  # a pass for inner layers alone stops early
            rounded = _Linear(layer, seen[layer]) if isinstance(layer, nn.Linear) else _Convolution(layer, seen[layer])
            network.model.set_submodule(name, rounded)


class _Weights(nn.Module):
    def __init__(self, weight: Tensor) -> None:  # (outputs, inputs, height, width)
        super().__init__()
        # AVX2 adds the products of two neighbouring inputs in 16 bits, so their weights must fit 8 bits together.
        neighbours = weight.unflatten(1, (-1, 2)).sum(2)
        largest = torch.cat([weight, neighbours], 1).abs().amax((1, 2, 3), keepdim=True)
        self.step = nn.Buffer(largest / 127 + _TINY)
        self.levels = nn.Buffer((weight / self.step).round().to(torch.int8))

    def forward(self) -> Tensor:
        return self.levels.float() * self.step


class _Linear(nn.Module):
    """Runs as a 1 x 1 convolution, whose integer kernel is twice as fast as that of a matrix product."""

    def __init__(self, layer: nn.Linear, channels: Channels) -> None:
        super().__init__()
        gain = _gain(channels.spread, layer.weight.square().mean(0).sqrt())
        self.gain, self.mean = nn.Buffer(gain), nn.Buffer(channels.mean)
        self.rotation = nn.Buffer(torch.tensor(hadamard(_ROTATED_CHANNELS)) / _ROTATED_CHANNELS**0.5)
        self.weights = _Weights(self._rotated(layer.weight / gain)[..., None, None])
        self.offset = nn.Buffer(-_MIDDLE * self.weights().sum((1, 2, 3)))
        self.bias = nn.Buffer(layer(channels.mean))

    def forward(self, tokens: Tensor) -> Tensor:  # (photos, tokens, inputs) -> (photos, tokens, outputs)
        values = self._rotated((tokens - self.mean) * self.gain)
        step = values.abs().amax(-1, keepdim=True) / (_TOP - _MIDDLE) + _TINY
        # As one picture that is two tokens wide. A width of one would be optimised into a slow transposition.
        picture = _levels(values / step + _MIDDLE).reshape(1, -1, 2, tokens.shape[-1]).permute(0, 3, 1, 2)
        products = nn.functional.conv2d(picture, self.weights(), self.offset)
        return products.permute(0, 2, 3, 1).reshape(*tokens.shape[:-1], -1) * step + self.bias

    def _rotated(self, values: Tensor) -> Tensor:  # (..., inputs)
        return (values.reshape(-1, _ROTATED_CHANNELS) @ self.rotation).reshape(values.shape)


class _Convolution(nn.Module):
    """For a layer that follows a ReLU, so that its input is never negative."""

    def __init__(self, layer: nn.Conv2d, channels: Channels) -> None:
        super().__init__()
        self.stride, self.padding = layer.stride, layer.padding
        self.gain = nn.Buffer(_gain(channels.peak, layer.weight.square().mean((0, 2, 3)).sqrt()).view(-1, 1, 1))
        self.weights = _Weights(layer.weight / self.gain)
        # What rounding the weights takes from an average input is given back (Nagel et al. 2019).
        lost = (layer.weight - self.weights() * self.gain).sum((2, 3)) @ channels.mean
        self.bias = nn.Buffer((lost if layer.bias is None else lost + layer.bias).view(-1, 1, 1))

    def forward(self, maps: Tensor) -> Tensor:  # (photos, inputs, height, width) -> (photos, outputs, height, width)
        peaks = maps.amax((2, 3), keepdim=True) * self.gain
        step = peaks.amax(1, keepdim=True) / _TOP + _TINY
        products = nn.functional.conv2d(
            _levels(maps * (self.gain / step)), self.weights(), None, self.stride, self.padding
        )
        return products * step + self.bias


def _gain(input_size: Tensor, weight_size: Tensor) -> Tensor:  # each (channels,)
    """What each input channel is multiplied by, and its weights divided by, so that both vary equally little."""
    input_size, weight_size = (size + _QUIET_SHARE * size.mean() + _TINY for size in (input_size, weight_size))
    return (weight_size / input_size).sqrt()


def _levels(values: Tensor) -> Tensor:
    return torch.fake_quantize_per_tensor_affine(values, 1.0, 0, 0, _TOP)
