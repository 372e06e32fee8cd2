"""CLIP's text side, which shares its space with the `clip` view. Results are kept, since loading it takes seconds."""

import io
import json
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from xxhash import xxh3_128_hexdigest

from photoviews.featurestore.backbones.catalog import BACKBONES
from photoviews.featurestore.files import cache_folder, write_whole

_ARCHITECTURE = "ViT-B-32-quickgelu"
_BATCH = 64


def embed_texts(texts: Sequence[str]) -> np.ndarray:  # (texts, 512), unit length
    clip = BACKBONES["clip"]
    path = cache_folder() / "texts" / f"{xxh3_128_hexdigest(json.dumps([clip.digest, *texts]).encode())}.npz"
    with suppress(Exception), np.load(path) as kept:  # absent or damaged: the archive has a checksum
        return np.asarray(kept["embedded"])

    import open_clip
    import torch
    from open_clip.transformer import QuickGELU, TextTransformer
    from safetensors import safe_open

    with torch.random.fork_rng(devices=[]), torch.no_grad():
        tokens = open_clip.get_tokenizer(_ARCHITECTURE)(list(texts))
        # Attention looks only backwards, so the padding after the longest text changes nothing and is cut off.
        length = int(tokens.argmax(1).max()) + 1
        settings = open_clip.get_model_config(_ARCHITECTURE)
        sizes = settings["text_cfg"] | {"context_length": length, "output_dim": settings["embed_dim"]}
        model = TextTransformer(**sizes, act_layer=QuickGELU).eval()
        with safe_open(clip.weights_path(), "pt") as file:
            state = {name: file.get_tensor(name) for name in model.state_dict()}
        model.load_state_dict(state | {"positional_embedding": state["positional_embedding"][:length]})
        raw = torch.cat([model(batch) for batch in tokens[:, :length].split(_BATCH)])
        embedded = torch.nn.functional.normalize(raw).numpy()
    content = io.BytesIO()
    np.savez(content, embedded=embedded)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content.getbuffer())
    return embedded
