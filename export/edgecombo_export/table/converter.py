"""skl2onnx's converter, importable beside scikit-learn 1.10."""

import warnings
from unittest.mock import patch

from sklearn import linear_model

__all__ = ["to_onnx"]

# skl2onnx 1.20 imports two classes that scikit-learn has merged into these.
_MERGED = {
    "PassiveAggressiveClassifier": linear_model.SGDClassifier,
    "PassiveAggressiveRegressor": linear_model.SGDRegressor,
}

# Its other outdated imports only warn, of nothing that a user can change.
with patch.multiple(linear_model, create=True, **_MERGED), warnings.catch_warnings(action="ignore"):
    from skl2onnx import to_onnx
