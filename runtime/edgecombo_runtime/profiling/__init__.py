"""Measuring a model's time and memory."""
