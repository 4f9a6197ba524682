"""The practice page: one HTML file in which a learner says a sound or a word."""
