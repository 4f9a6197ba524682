"""Combiners, AHP and the scikit-learn ensemble."""
