"""Getting weights as safetensors files. Weights that cannot be had are an error, never random."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from photoviews.featurestore.errors import NoWeightsError, PhotoviewsError
from photoviews.featurestore.files import cache_folder, file_digest, write_whole

log = logging.getLogger(__name__)

_LONGEST_WAIT = 86_400  # seconds; the hub's HTTP library overflows on a setting that is meant as forever
_LOCAL_COPY = "Connect once, or copy ~/.cache/huggingface/hub from a machine that has run this command."


def download(repository: str, filename: str, revision: str, fix: str = _LOCAL_COPY) -> Path:
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.errors import HfHubHTTPError

    if isinstance(cached := try_to_load_from_cache(repository, filename, revision=revision), str):
        return Path(cached)
    log.info("Downloading %s of %s, once.", filename, repository)
    constants.HF_HUB_ETAG_TIMEOUT = patience = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        with suppress(HfHubHTTPError):  # one try shows that we are offline; the download would keep trying for 40 s
            get_hf_file_metadata(hf_hub_url(repository, filename, revision=revision), timeout=patience)
        return Path(hf_hub_download(repository, filename, revision=revision))
    except Exception as error:  # the hub client passes on its HTTP library's errors
        raise NoWeightsError(
            f"Cannot download {filename} of {repository} from huggingface.co ({type(error).__name__}). {fix}"
        ) from error


def alexnet() -> Path:
    path = cache_folder() / "weights" / "alexnet.safetensors"
    if not path.exists():
        from torchvision.models import AlexNet_Weights

        try:
            state = AlexNet_Weights.IMAGENET1K_V1.get_state_dict(check_hash=True, weights_only=True, progress=False)
        except (OSError, RuntimeError) as error:
            raise NoWeightsError(
                f"Cannot download torchvision's AlexNet weights ({error}). "
                "Connect once, or name a local copy: --views alexnet:weights=FILE."
            ) from error
        save_weights(state, path)
    return path


def as_safetensors(path: Path) -> Path:
    """A PyTorch checkpoint is converted once, with the loader that takes tensors and runs no code."""
    if path.suffix.lower() == ".safetensors":
        return path
    converted = cache_folder() / "weights" / f"{file_digest(path)}.safetensors"
    if not converted.exists():
        import torch

        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
            state = state.get("state_dict", state.get("model", state))
            state = {name.removeprefix("module."): tensor.clone() for name, tensor in state.items()}
        except Exception as error:
            raise PhotoviewsError(f"{path} is not a plain state dict of tensors. Save it as safetensors.") from error
        save_weights(state, converted)
    return converted


def save_weights(state: Mapping[str, Any], path: Path) -> None:
    import torch
    from safetensors.torch import save

    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(
        path,
        save(
            {name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in state.items()}
        ),
    )
