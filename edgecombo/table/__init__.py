"""Training and scoring row classifiers."""
