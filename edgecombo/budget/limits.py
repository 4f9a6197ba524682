"""The limits that a model must keep."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    max_size_bytes: int = 400_000
