"""Few-shot episodes, drawn and scored as batched tensors."""

import torch
from torch import Tensor, nn

from photoviews.heads.fewshot import FewShotHead

_BLOCK_VALUES = 2**21


def draw_episodes(labels: Tensor, episodes: int, ways: int, photos: int, generator: torch.Generator) -> Tensor:
    """Rows (episodes, ways, photos): distinct classes, and distinct photos of each. Labels run from 0."""
    counts = torch.bincount(labels)
    starts = counts.cumsum(0) - counts
    classes = torch.rand(episodes, len(counts), generator=generator).topk(ways).indices  # (episodes, ways)
    keys = torch.rand(episodes, ways, int(counts.max()), generator=generator)
    keys.masked_fill_(torch.arange(keys.shape[-1]) >= counts[classes, None], -1)
    return labels.argsort(stable=True)[starts[classes, None] + keys.topk(photos).indices]


def episode_accuracy(head: FewShotHead, embedded: Tensor, rows: Tensor, shots: int) -> Tensor:  # (episodes,)
    """In `rows` from `draw_episodes`, the first `shots` photos of each class are the support."""
    similarity = head.similarity(embedded, embedded)
    ways = torch.arange(rows.shape[1], device=rows.device)
    members = nn.functional.one_hot(ways.repeat_interleave(shots)).float()
    truth = ways.repeat_interleave(rows.shape[2] - shots)
    accuracies = []
    for block in rows.split(max(1, _BLOCK_VALUES // (len(members) * rows[0].numel()))):
        support, queries = block[..., :shots].flatten(1), block[..., shots:].flatten(1)
        scores = head.decide(_look_up(similarity, queries, support), _look_up(similarity, support, support), members)
        accuracies.append((scores.argmax(-1) == truth).float().mean(1))
    return torch.cat(accuracies)


def one_shot_accuracy(
    head: FewShotHead, queries: Tensor, truth: Tensor, draws: int, generator: torch.Generator
) -> Tensor:
    """Photozilla's N-way test, eq. 5: for each query (queries,), how often the most similar of one random example
    a class is of its own class."""
    labels = head.members.argmax(1).cpu()
    support = draw_episodes(labels, draws, head.members.shape[1], 1, generator).squeeze(-1)  # (draws, classes)
    support, labels = support.to(queries.device), labels.to(queries.device)
    similarity = head.similarity(queries, head.examples)
    predicted = torch.stack([labels[chosen][similarity[:, chosen].argmax(1)] for chosen in support])  # (draws, queries)
    return (predicted == truth).float().mean(0)


def _look_up(matrix: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """(episodes, n), (episodes, m) -> (episodes, n, m)."""
    return matrix.take(rows[:, :, None] * matrix.shape[1] + columns[:, None, :])
