"""The imported views that a store holds. Only it knows their names."""

from photoviews.featurestore.store.store import Store
from photoviews.featurestore.views.base import View
from photoviews.featurestore.views.imported import IMPORTED, imported_view


def imported_views(store: Store) -> dict[str, View]:
    held = (described for described in store.views().values() if described.get("kind") == IMPORTED)
    return {described["name"]: imported_view(described["name"], described["params"]["origin"]) for described in held}
