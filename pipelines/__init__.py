"""The Python API: one function for each command. Names load on first use, since torch takes seconds to import."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from photoviews.featurestore.errors import PhotoviewsError as PhotoviewsError
    from photoviews.featurestore.extraction.scheduling import Compute as Compute
    from photoviews.featurestore.views.catalog import define_view as define_view
    from photoviews.pipelines.extraction import export_views as export_views
    from photoviews.pipelines.extraction import extract as extract
    from photoviews.pipelines.extraction import read_views as read_views
    from photoviews.pipelines.library.picking import pick as pick
    from photoviews.pipelines.library.similarity import similar as similar
    from photoviews.pipelines.library.tagging import tag as tag
    from photoviews.pipelines.made.codebook import fit_codebook as fit_codebook
    from photoviews.pipelines.made.demonstration import demo as demo
    from photoviews.pipelines.made.picker import fit_picker as fit_picker
    from photoviews.pipelines.maintenance import store_info as store_info
    from photoviews.pipelines.maintenance import store_prune as store_prune
    from photoviews.pipelines.maintenance import store_verify as store_verify
    from photoviews.pipelines.reports.ablation import ablate as ablate
    from photoviews.pipelines.reports.reporting import report as report
    from photoviews.pipelines.training.evaluation import evaluate as evaluate
    from photoviews.pipelines.training.evaluation import predict_triage as predict_triage
    from photoviews.pipelines.training.finetuning import finetune as finetune
    from photoviews.pipelines.training.trainer import train as train

_MODULES = {
    "featurestore.errors": ["PhotoviewsError"],
    "featurestore.extraction.scheduling": ["Compute"],
    "featurestore.views.catalog": ["define_view"],
    "pipelines.extraction": ["extract", "read_views", "export_views"],
    "pipelines.library.picking": ["pick"],
    "pipelines.library.similarity": ["similar"],
    "pipelines.library.tagging": ["tag"],
    "pipelines.made.codebook": ["fit_codebook"],
    "pipelines.made.demonstration": ["demo"],
    "pipelines.made.picker": ["fit_picker"],
    "pipelines.maintenance": ["store_info", "store_prune", "store_verify"],
    "pipelines.reports.ablation": ["ablate"],
    "pipelines.reports.reporting": ["report"],
    "pipelines.training.evaluation": ["evaluate", "predict_triage"],
    "pipelines.training.finetuning": ["finetune"],
    "pipelines.training.trainer": ["train"],
}
__all__ = [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"photoviews.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
