"""Streaming speech models."""
