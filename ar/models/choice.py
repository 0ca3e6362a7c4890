"""A back end by its name."""

from ar.models import Model
from ar.models.api import Api
from ar.models.claude import Claude
from ar.models.command import Command


def back_end(kind: str, model: str = "", base_url: str = "", command: str = "") -> Model:
    if kind == "command":
        return Command(command)
    return Api(model, base_url) if kind == "api" else Claude(model)
