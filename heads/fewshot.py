"""Few-shot heads: class means, a linear probe, and Photozilla's siamese network (section 4.2).

Each decides from similarities between photos alone. So the similarities of a pool of photos are computed once,
and thousands of episodes are then look-ups in that one matrix.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from photoviews.heads.base import Architecture, ClassHead, EmbedSplit
from photoviews.heads.calibration import softmax_scale
from photoviews.heads.labels import ClassLabels

_BLOCK_VALUES = 2**20


class FewShotHead(ClassHead):
    """As it stands, the nearest class mean of unit-length embeddings. Its examples are part of its weights."""

    examples: Tensor  # (examples, embedding width)
    members: Tensor  # (examples, classes) one-hot
    scale: Tensor  # turns scores into calibrated logits

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.register_buffer("examples", torch.empty(0))
        self.register_buffer("members", torch.empty(0))
        self.register_buffer("scale", torch.tensor(1.0))

    def embed(self, views: Sequence[Tensor]) -> Tensor:  # each (photos, its width) -> (photos, embedding width)
        return nn.functional.normalize(torch.cat([view / view.shape[1] ** 0.5 for view in views], 1), dim=1)

    def similarity(self, a: Tensor, b: Tensor) -> Tensor:  # (n, width), (m, width) -> (n, m)
        return a @ b.T

    def decide(self, to_support: Tensor, among_support: Tensor, members: Tensor) -> Tensor:
        """Scores (..., queries, classes) from (..., queries, support), (..., support, support), (support, classes).

        -|q - m|^2 = 2 q . m - |m|^2 + a constant, for each class mean m (Snell et al., "Prototypical networks", 2017).
        """
        average = members / members.sum(0).clamp(min=1)
        return 2 * to_support @ average - (among_support @ average * average).sum(-2, keepdim=True)

    def score(self, queries: Tensor, support: Tensor, members: Tensor) -> Tensor:  # (queries, classes)
        return self.decide(self.similarity(queries, support), self.similarity(support, support), members)

    def classify(self, embedded: Tensor) -> Tensor:  # (photos, classes) logits, against all the examples
        return self.scale * self.score(embedded, self.examples, self.members)

    def loss(self, embedded: Tensor, labels: ClassLabels) -> Tensor:
        """One episode inside the batch: even rows are the support and odd rows the queries."""
        present, classes = labels.classes.unique(return_inverse=True)
        members = nn.functional.one_hot(classes[::2], len(present)).float()
        logits = self.scale * self.score(embedded[1::2], embedded[::2], members)
        return nn.functional.cross_entropy(logits, classes[1::2])

    @torch.no_grad()
    def calibrate(self, embed_split: EmbedSplit[ClassLabels]) -> None:
        """Takes the training photos as examples, as they are now embedded, and fits the scale on validation."""
        self.examples, known = embed_split("train")
        self.members = nn.functional.one_hot(known.classes, self.architecture.classes).to(self.examples)
        queries, truth = embed_split("validation")
        self.scale.fill_(softmax_scale(self.score(queries, self.examples, self.members), truth.classes))


class LinearProbe(FewShotHead):
    """Ridge regression onto the classes, in its dual form, with every class weighing the same.

    scores = K(queries, support) (K(support, support) + penalty)^-1 Y (Bertinetto et al., "Meta-learning with
    differentiable closed-form solvers", 2019).
    """

    PENALTY = 0.5

    def decide(self, to_support: Tensor, among_support: Tensor, members: Tensor) -> Tensor:
        counts = members.sum(0)
        penalty = self.PENALTY * (members @ counts) / counts.mean()
        targets = (members - 1 / members.shape[1]).expand(*among_support.shape[:-2], -1, -1)
        return (to_support + 1) @ torch.linalg.solve(among_support + 1 + penalty.diag(), targets)  # + 1 is the bias


class Siamese(FewShotHead):
    """Four layers to an embedding, then one logit on the absolute difference of two embeddings (eq. 4)."""

    WIDTH = 512

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        sizes = [sum(architecture.widths), *[self.WIDTH] * 4]
        self.layers = nn.ModuleList(nn.Linear(before, after) for before, after in pairwise(sizes))
        self.dropout = nn.Dropout(architecture.dropout)
        self.out = nn.Linear(self.WIDTH, 1)
        with torch.no_grad():
            for layer in self.layers:  # torch's default shrinks the signal sixfold a layer, and SGD then stalls
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")  # type: ignore[arg-type]
            self.out.weight.fill_(-4 / self.WIDTH**0.5)  # unlike photos start out less similar
            self.out.bias.fill_(4)

    def embed(self, views: Sequence[Tensor]) -> Tensor:  # -> (photos, 512)
        first, *others = self.layers
        hidden = first(self.dropout(torch.cat(list(views), 1)))
        for layer in others:
            hidden = layer(hidden.relu())
        return hidden

    def similarity(self, a: Tensor, b: Tensor) -> Tensor:  # logits that two photos share a class
        # Unscaled, the first steps turn many weights positive, and the result is no distance on new classes.
        a, b = a / self.WIDTH**0.5, b / self.WIDTH**0.5
        rows = max(1, _BLOCK_VALUES // b.numel())
        return torch.cat([self.out((block[:, None] - b).abs()).squeeze(-1) for block in a.split(rows)])

    def decide(self, to_support: Tensor, among_support: Tensor, members: Tensor) -> Tensor:
        return to_support @ (members / members.sum(0).clamp(min=1))

    def score(self, queries: Tensor, support: Tensor, members: Tensor) -> Tensor:
        return self.decide(self.similarity(queries, support), torch.empty(0), members)

    def loss(self, embedded: Tensor, labels: ClassLabels) -> Tensor:
        """Cross-entropy on the pairs of an even and an odd row, with like and unlike pairs weighing the same."""
        logits = self.similarity(embedded[1::2], embedded[::2])
        same = labels.classes[1::2, None] == labels.classes[::2]
        weight = 0.5 / torch.where(same, same.sum(), (~same).sum())
        return nn.functional.binary_cross_entropy_with_logits(logits, same.float(), weight, reduction="sum")
