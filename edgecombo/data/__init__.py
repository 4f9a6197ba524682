"""Readers for users' corpora and tables."""
