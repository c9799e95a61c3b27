"""Sky scenes and ageing cameras with known truth."""
