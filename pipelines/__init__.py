"""The Python API: one function for each command. Names load on first use, since torch takes seconds to import."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from photoviews.featurestore.errors import PhotoviewsError as PhotoviewsError
    from photoviews.featurestore.extraction.scheduling import Compute as Compute
    from photoviews.featurestore.views.catalog import define_backbone as define_backbone
    from photoviews.featurestore.views.catalog import define_view as define_view
    from photoviews.pipelines.commands.apply import apply as apply
    from photoviews.pipelines.commands.extract import export_views as export_views
    from photoviews.pipelines.commands.extract import extract as extract
    from photoviews.pipelines.commands.extract import read_views as read_views
    from photoviews.pipelines.commands.importing import import_views as import_views
    from photoviews.pipelines.commands.pick import pick as pick
    from photoviews.pipelines.commands.search import search as search
    from photoviews.pipelines.commands.store import store_info as store_info
    from photoviews.pipelines.commands.store import store_prune as store_prune
    from photoviews.pipelines.commands.store import store_verify as store_verify
    from photoviews.pipelines.commands.tag import tag as tag
    from photoviews.pipelines.evaluation.ablation import ablate as ablate
    from photoviews.pipelines.evaluation.evaluate import evaluate as evaluate
    from photoviews.pipelines.evaluation.predict import predict as predict
    from photoviews.pipelines.evaluation.predict import predict_triage as predict_triage
    from photoviews.pipelines.evaluation.reporting import report as report
    from photoviews.pipelines.review.server import serve_review as serve_review
    from photoviews.pipelines.synthetic.codebook import fit_codebook as fit_codebook
    from photoviews.pipelines.synthetic.culling import fit_culling as fit_culling
    from photoviews.pipelines.synthetic.demonstration import demo as demo
    from photoviews.pipelines.synthetic.picker import fit_picker as fit_picker
    from photoviews.pipelines.tagging.similarity import similar as similar
    from photoviews.pipelines.tasks.own_heads import define_head as define_head
    from photoviews.pipelines.training.finetuning import finetune as finetune
    from photoviews.pipelines.training.torch_data import torch_dataset as torch_dataset
    from photoviews.pipelines.training.trainer import train as train

_MODULES = {
    "featurestore.errors": ["PhotoviewsError"],
    "featurestore.extraction.scheduling": ["Compute"],
    "featurestore.views.catalog": ["define_view", "define_backbone"],
    "pipelines.commands.extract": ["extract", "read_views", "export_views"],
    "pipelines.commands.importing": ["import_views"],
    "pipelines.commands.pick": ["pick"],
    "pipelines.commands.apply": ["apply"],
    "pipelines.review.server": ["serve_review"],
    "pipelines.tagging.similarity": ["similar"],
    "pipelines.commands.search": ["search"],
    "pipelines.commands.tag": ["tag"],
    "pipelines.synthetic.codebook": ["fit_codebook"],
    "pipelines.synthetic.culling": ["fit_culling"],
    "pipelines.synthetic.demonstration": ["demo"],
    "pipelines.synthetic.picker": ["fit_picker"],
    "pipelines.commands.store": ["store_info", "store_prune", "store_verify"],
    "pipelines.evaluation.ablation": ["ablate"],
    "pipelines.evaluation.reporting": ["report"],
    "pipelines.evaluation.evaluate": ["evaluate"],
    "pipelines.evaluation.predict": ["predict", "predict_triage"],
    "pipelines.training.finetuning": ["finetune"],
    "pipelines.tasks.own_heads": ["define_head"],
    "pipelines.training.torch_data": ["torch_dataset"],
    "pipelines.training.trainer": ["train"],
}
__all__ = [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"photoviews.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
