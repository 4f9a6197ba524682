"""From a CoNLL file or a table to a corpus: which columns are read, and which is predicted."""

import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from edgecombo.data.order import Column, is_id, order_note, read_columns, tells_time
from edgecombo.data.tables import TextTable, read_table
from edgecombo.options import Options
from edgecombo.sequence.corpus import ColumnSchema, TaggedCorpus
from edgecombo.sequence.noun_phrases import noun_phrase_tags
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.sequence.conll import ConllFile, read_conll
from edgecombo_runtime.sequence.model import MAX_FRAMES

# The target that is no column: nested noun phrases, read from CoNLL-U's trees.
NOUN_PHRASES = "np"


def read_corpus(path: Path, options: Options, like: ColumnSchema | None = None) -> TaggedCorpus:
    """Read a corpus to train on or, given a model's schema, to test that model on."""
    sequence = options.sequence or (like and like.sequence)
    if like and sequence and not like.sequence:
        raise InputError("this model tags words, and --sequence is for tables of frames")
    if sequence:
        return _read_frames(path, options, sequence, like)
    if options.group:
        raise InputError("--group is for tables: tagged text is held out in whole sentences")
    file = read_conll(path, options.encoding)
    if len(file.columns) < 2:
        raise InputError(
            f"{path} has one column: each line needs a word and its tag. "
            "If it is a table, name it .csv or .tsv"
        )
    target = _target(file, options.label, like)
    columns = (
        file.matching_columns(like.columns, target)
        if like
        else _inputs(file, target, options.ignore)
    )
    skipped = (
        "multiword tokens and empty nodes" if file.is_conllu else "comment and -DOCSTART- lines"
    )
    notes = (
        [f"{path}: {skipped}, not tagged: {file.skipped_lines:,}."] if file.skipped_lines else []
    )
    if target == NOUN_PHRASES:
        tags, crossing = noun_phrase_tags(file)
        if crossing:
            notes.append(f"{path}: noun phrases left out for crossing another: {crossing:,}.")
    else:
        tags = _tags(file, target)
    return TaggedCorpus.of(file.tokens(columns), tags, ColumnSchema(columns, target), notes)


def check_labels_meet(tested: TaggedCorpus, path: Path, labels: Sequence[str]) -> None:
    """Refuse test data that has none of a tagger's `labels`."""
    if not set(tested.labels) & set(labels):
        raise InputError(
            f"no label in column {tested.schema.target} of {path} is one of the model's "
            f"({', '.join(labels[:5])}, ...): choose the column with --label"
        )


def sequence_rows(table: TextTable, column: str) -> list[Array]:
    """Each sequence's rows in the file's order, whether or not they stand together."""
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(table.text(column)):
        rows.setdefault(name, []).append(row)
    if len(longest := max(rows.values(), key=len)) > MAX_FRAMES:
        raise table.error(longest[0], f"a sequence of over {MAX_FRAMES:,} frames starts here")
    return [np.array(part) for part in rows.values()]


def frames_of(table: TextTable, columns: Sequence[str]) -> Array:
    values = table.numbers(columns)
    for row, place in np.argwhere(np.abs(values) > 1e30)[:1].tolist():
        raise table.error(row, f"the column {columns[place]!r} is beyond 1e30")
    return values.astype(np.float32)


def _read_frames(
    path: Path, options: Options, sequence: str, like: ColumnSchema | None
) -> TaggedCorpus:
    target = options.label or (like.target if like else "label")
    table = read_table(path, expected=[sequence, target], encoding=options.encoding)
    if table.index(sequence) == table.index(target):
        raise InputError(f"the column {target!r} cannot be both the sequence and the label")
    rows, labels = sequence_rows(table, sequence), _composed(table.text(target))
    notes, groups = list(table.notes), None
    if like:
        columns = like.columns
    else:
        others = table.others(sequence, target, options.group, *options.ignore)
        kept = {table.columns[table.index(name)] for name in options.keep}
        found = read_columns(table, [name for name in others if name not in kept])
        unused = [column.name for column in found if tells_time(column) or is_id(column)]
        columns = [name for name in others if name not in unused]
        notes += [order_note(unused)] if unused else []
        if options.group:
            groups = _groups(table, rows, sequence, options.group)
        elif subject := _subject(filter(is_id, found), rows):
            groups = subject.values[[part[0] for part in rows]]
            notes.append(f"Sequences with one {subject.name!r} are held out together.")
    if not columns:
        cause = f"{path} has no feature columns beside {sequence!r} and {target!r}."
        raise InputError(" ".join([cause, *notes]))
    values = frames_of(table, columns)
    tags = [[labels[row] for row in part.tolist()] for part in rows]
    schema = ColumnSchema(columns, target, sequence)
    return TaggedCorpus.of([values[part] for part in rows], tags, schema, notes, groups)


def _subject(ids: Iterable[Column], rows: list[Array]) -> Column | None:
    """The ID that gathers whole sequences into the fewest groups, as a person's does."""
    whole = [c for c in ids if all((c.values[part] == c.values[part[0]]).all() for part in rows)]
    counts = {len(np.unique(column.values)): column for column in whole}
    return next((counts[count] for count in sorted(counts) if 2 < count < len(rows)), None)


def _groups(table: TextTable, rows: list[Array], sequence: str, column: str) -> Array:
    """Each sequence's group as a number."""
    groups = np.unique(table.text(column), return_inverse=True)[1]
    for part in rows:
        if len(others := part[groups[part] != groups[part[0]]]):
            raise table.error(
                others[0],
                f"the sequence {table.text(sequence)[part[0]]!r} has a second {column!r}: "
                "give every sequence a name of its own",
            )
    return np.asarray(groups[[part[0] for part in rows]])


def _target(file: ConllFile, label: str | None, like: ColumnSchema | None) -> str:
    if not label and like and (like.target.isdecimal() != file.is_conllu):
        # A column file keeps the model's target column only if it has the same word column.
        same = like.columns[0] == file.columns[file.word_column] and like.target in file.columns
        label = like.target if same or file.is_conllu else None
    if label and label.lower() == NOUN_PHRASES:
        if not file.is_conllu:
            raise InputError(
                f"--label np reads CoNLL-U trees; for the NP chunks of {file.path}, "
                "use --members patterns"
            )
        return NOUN_PHRASES
    target = file.index(label or ("upos" if file.is_conllu else "-1"))
    if target <= file.word_column:
        raise InputError(f"{file.path}: column {target + 1} holds the words or their numbers")
    return file.columns[target]


def _inputs(file: ConllFile, target: str, ignore: Sequence[str]) -> list[str]:
    """CoNLL-U's words alone; in a column file, all from the word up to the target."""
    if file.is_conllu:
        return ["form", "upos"] if target == NOUN_PHRASES else ["form"]
    if file.word_column in (ignored := {file.index(name) for name in ignore}):
        raise InputError(f"{file.path}: column {file.word_column + 1} holds the words, which stay")
    return [
        file.columns[i] for i in range(file.word_column, file.index(target)) if i not in ignored
    ]


def _tags(file: ConllFile, target: str) -> list[list[str]]:
    index = file.index(target)
    if file.is_conllu:
        if not file.is_filled(target):
            raise InputError(f"{file.path} has no {target.upper()} tags: choose one with --label")
        # In other fields an underscore is a value, such as "no features".
        if target in ("upos", "deprel") and "_" in (tags := file.flat_column(index)):
            word = tags.index("_")
            raise file.error(word, f"{file.row(word)[1][:40]!r} has no {target.upper()} tag")
    return list(map(_composed, file.column(index)))


def _composed(labels: Sequence[str]) -> list[str]:
    return [unicodedata.normalize("NFC", label) for label in labels]
