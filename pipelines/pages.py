"""HTML pages, from the templates in data/pages. Everything put into one is escaped."""

from pathlib import Path

import jinja2

from photoviews.data import DATA
from photoviews.featurestore.files import write_whole


def write_page(path: Path, template: str, **values: object) -> None:
    loader = jinja2.FileSystemLoader(DATA / "pages")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    write_whole(path, environment.get_template(template).render(values))
