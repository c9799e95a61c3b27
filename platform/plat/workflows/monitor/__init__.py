"""The fleet's state, as a table and as a page."""
