"""Views whose rows were computed elsewhere, and brought in by `store import`.

Such a view is told from another of its name by its `origin`: a hash of the rows that were first imported under it.
"""

from photoviews.featurestore.views.base import Scaling, View

IMPORTED = "imported"


def imported_view(name: str, origin: str) -> View:
    # Nothing is known of the values' units, so each gets a scale of its own.
    return View(name, IMPORTED, None, Scaling.SEPARATE, params={"origin": origin}, options={IMPORTED: origin})
