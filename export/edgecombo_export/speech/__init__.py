"""The graph that turns PCM into fused probabilities."""
