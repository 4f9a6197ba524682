"""`export`: any trained model to one verified ONNX file."""

import os
from pathlib import Path
from typing import Any

from edgecombo_export.table.draft import draft_table
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.files import check_model_output


def export(
    trained: Any, path: str | os.PathLike[str], *, sample: Any = None, precision: str | None = None
) -> Path:
    """Write `trained` to `path`, once the file has been run and found to answer as it does.

    `trained` comes from a `train_*` function or from `with_words`, or is a fitted
    scikit-learn classifier or `Pipeline`. The last need `sample`: rows like those that the device
    will see, to verify on and to calibrate int8 with. `precision` is "float32" or "int8". By
    default a scikit-learn estimator stays float32, and the others take what their training chose.
    """
    check_model_output(Path(path))
    chosen = {} if precision is None else {"precision": precision}
    if hasattr(trained, "draft"):
        draft = trained.draft(**chosen)
    elif sample is None:
        raise InputError("pass sample=X: the file is verified on those rows before it is written")
    else:
        draft = draft_table(trained, sample, **chosen)
    draft.write(path)
    return Path(path)
