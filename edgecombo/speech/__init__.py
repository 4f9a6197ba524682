"""Training and scoring speech models."""
