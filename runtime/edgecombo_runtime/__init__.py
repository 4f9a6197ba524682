"""Run edgecombo models on a device."""

from edgecombo_runtime.errors import EdgecomboError
from edgecombo_runtime.loader import load

__all__ = ["EdgecomboError", "load"]
