"""skl2onnx's converter, importable beside scikit-learn 1.10."""

from unittest.mock import patch

from sklearn import linear_model

__all__ = ["to_onnx"]

# skl2onnx 1.20 imports two classes that scikit-learn has merged into these.
with patch.multiple(
    linear_model,
    create=True,
    PassiveAggressiveClassifier=linear_model.SGDClassifier,
    PassiveAggressiveRegressor=linear_model.SGDRegressor,
):
    from skl2onnx import to_onnx
