"""Graphs for scikit-learn classifiers."""
