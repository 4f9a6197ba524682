"""The public tables that the table benchmarks use."""

import numpy as np

from edgecombo.data.tables import read_table
from timing import data_folder

SETS = ("letter", "pendigits", "satimage")


def read_part(name, part):
    table = read_table(data_folder() / name / f"{part}.csv")
    return table.numbers(table.others("label")), np.array(table.text("label"))


def made_up(classes, features, count):
    """Rows around a random centre for each class, and their labels."""
    random, labels = np.random.default_rng(0), np.arange(count) % classes
    centres = random.normal(size=(classes, features))
    return centres[labels] + random.normal(size=(count, features)), labels


def print_table(title, columns, rows):
    """In Markdown, as the results page has it."""
    print(f"\n{title}\n")
    for cells in [columns, ["---"] * len(columns)]:
        print("|", " | ".join(cells), "|")
    for cells in rows:
        print("|", " | ".join(map(str, cells)), "|", flush=True)
