"""The one error that reaches the user."""


class ArError(Exception):
    """A failure the user can mend. Its message names the cause and the remedy."""
