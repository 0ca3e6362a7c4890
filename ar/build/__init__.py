"""Building from a specification: a few tasks that lead up to a curriculum."""
