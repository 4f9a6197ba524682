"""Results, shown in a terminal or as a page."""
