"""Style and few-shot heads on the real sports photos."""

from photoviews.pipelines import Compute, evaluate, train


def kept(bench):
    return Compute(bench.work / "store")


def figure(table, metric="accuracy"):
    return "{value:.3f} [{low:.3f}, {high:.3f}]".format(**table.loc[metric]) if metric in table.index else ""


def sports(bench):
    for kind, folder, other in (("style", "base", None), ("fewshot", "novel", "base")):
        rows = {"default": {}} | ({"default, siamese": {"head": "siamese"}} if other else {})
        rows |= {name: {"preset": name} for name in ("paper-wide-resnet", "paper-resnext", "paper-efficientnet")}
        for name, options in rows.items():
            run = train(kind, bench.data / "sports" / folder, bench.fresh(), compute=kept(bench), **options)
            table = evaluate(run, compute=kept(bench))
            unseen = (
                figure(evaluate(run, bench.data / "sports" / other, compute=kept(bench)), "unseen_10way_5shot")
                if other
                else ""
            )
            yield {
                "Run": f"{kind}, {name}",
                "Head": run.settings.head,
                "Accuracy": figure(table),
                "10-way protocol": figure(table, "paper_protocol"),
                "Unseen 10-way 5-shot": unseen,
            }


PARTS = [sports]
