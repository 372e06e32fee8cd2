"""What culling reads. It is apart from the rules, which are slow to import and not needed for a shoot seen before."""

from photoviews.featurestore.views.base import View
from photoviews.pipelines.runs.description import Outline

FITTED_FILE = "culling.safetensors"
GROUPING_VIEWS = ("clip", "layout", "focus")


def views_for(run: Outline) -> list[View | str]:
    return [*run.views, *GROUPING_VIEWS, "faces", "dimensions"]
