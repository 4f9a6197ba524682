"""One TOML file a device; `edgecombo.budget.devices` reads them."""
