"""A back end by its name."""

from ar.models import Model


def back_end(kind: str, model: str = "", base_url: str = "", command: str = "") -> Model:
    """Each is imported on use, since most commands call no model."""
    if kind == "command":
        from ar.models.command import Command

        return Command(command)
    if kind == "api":
        from ar.models.api import Api

        return Api(model, base_url)
    from ar.models.claude import Claude

    return Claude(model)
