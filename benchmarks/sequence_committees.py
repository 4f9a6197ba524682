"""Bagged and boosted Brill taggers and NP parsers: the thesis's Figure 2 and Table 4.

Run: python benchmarks/sequence_committees.py [FIGURE.png]
"""

import sys

from matplotlib.figure import Figure

from edgecombo.options import Options
from edgecombo.sequence.comparison import compare
from sequence_peer import paths_of


def table(title, data, metric, **options):
    models = compare(*paths_of(data), Options(jobs=1, **options)).figures["models"]
    single_error = 1 - next(iter(models.values()))[metric]
    print(title)
    for name, figures in models.items():
        print(
            f"  {name:26}{metric} {figures[metric]:.2%}  "
            f"errors removed {1 - (1 - figures[metric]) / single_error:6.1%}  "
            f"{figures['members']:3} members {figures['size_bytes'] / 1000:4.0f} kB",
            flush=True,
        )
    return models


def draw(models, path):
    figure = Figure(figsize=(8, 3), layout="constrained")
    for axes, part in zip(figure.subplots(1, 2), ("training", "test"), strict=True):
        for name, figures in models.items():
            if errors := figures.get("error_by_round", {}).get(part):
                axes.plot(range(1, len(errors) + 1), [100 * e for e in errors], label=name)
        axes.set(xlabel="rounds", ylabel=f"{part} error, %")
    axes.axhline(100 - 100 * models["tbl"]["accuracy"], color="grey", ls=":", label="one tbl")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def main(figure=None):
    taggers = table("Brill taggers, ud-hungarian", "ud-hungarian", "accuracy", members=("tbl",))
    if figure:
        draw(taggers, figure)
    table("Nested NPs, ud-hungarian", "ud-hungarian", "f1", label="np")
    table("Flat NPs, conll2000", "conll2000", "f1", members=("patterns",))


if __name__ == "__main__":
    main(*sys.argv[1:])
