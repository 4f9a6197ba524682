"""Graphs and tensors for taggers."""
