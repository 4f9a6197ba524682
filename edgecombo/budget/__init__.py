"""Device profiles, budgets and the cost model."""
