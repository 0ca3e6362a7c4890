"""The numeric tuner: which setting of the knobs to measure next."""

from ar.strategy.tuner.search import SAMPLERS, suggest
from ar.strategy.tuner.space import Observation, Point

__all__ = ["SAMPLERS", "Observation", "Point", "suggest"]
