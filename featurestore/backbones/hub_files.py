"""The files of a model on the Hugging Face hub, or in a folder laid out like one."""

import os
from contextlib import suppress
from pathlib import Path

from photoviews.featurestore.backbones.weights import download
from photoviews.featurestore.errors import NoWeightsError
from photoviews.featurestore.files import read_json

CONFIG = "config.json"
PREPROCESSOR = "preprocessor_config.json"
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")  # as transformers prefers them


def fetch(repository: str, filename: str, revision: str) -> Path:
    if not os.path.isabs(repository):
        return download(repository, filename, revision, "Check the name, connect once, or name a copy as hf:./FOLDER.")
    if not (path := Path(repository, filename)).is_file():
        raise NoWeightsError(f"{path} does not exist. Name a folder that `save_pretrained` wrote, with its processor.")
    return path


def fetch_weights(repository: str, revision: str) -> list[Path]:
    for filename in _WEIGHTS:
        with suppress(NoWeightsError):
            path = fetch(repository, filename, revision)
            shards = sorted(set(read_json(path)["weight_map"].values())) if path.suffix == ".json" else []
            return [fetch(repository, shard, revision) for shard in shards] or [path]
    return [fetch(repository, _WEIGHTS[0], revision)]  # fails again, and names the usual file
