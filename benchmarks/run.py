"""Times photoviews beside its peers in one run, and prints ratios as Markdown tables.

python benchmarks/run.py extraction heads --scale 0.1
"""

import importlib
import tempfile
from pathlib import Path

import click
from harness import Bench

SUITES = (
    "ratings",
    "picker",
    "extraction",
    "precision",
    "commands",
    "heads",
    "default_head",
    "shoots",
    "scale",
    "accuracy",
    "review",
    "taste",
    "culling",
    "tagging",
    "cluster",
)


@click.command(help=__doc__)
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--scale", default=1.0, show_default=True, help="A share of the full input sizes.")
@click.option("--only", default="", help="Run only the parts whose function name holds this.")
@click.option("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data", help="The real photos.")
@click.option(
    "--work", type=Path, default=Path(tempfile.gettempdir(), "photoviews-benchmarks"), help="Keeps the inputs."
)
def main(suites: tuple[str, ...], scale: float, only: str, data: Path, work: Path) -> None:
    if not (data / "singles").is_dir():
        raise click.ClickException(f"{data} has no singles folder. See docs/benchmarks.md for the data.")
    bench = Bench(data.resolve(), work.resolve(), scale)
    for suite in suites or SUITES:
        for part in importlib.import_module(suite).PARTS:
            if only in part.__name__:
                print(f"\n### {suite}: {part.__name__}\n", flush=True)
                for number, row in enumerate(part(bench)):
                    if not number:
                        print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
                    cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row.values())
                    print(f"| {' | '.join(cells)} |", flush=True)
                bench.tidy()


if __name__ == "__main__":
    main()
