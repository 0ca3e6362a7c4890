"""What the loop does when a model fails to answer. None of it counts as a failed idea."""

import time

from ar.errors import ArError
from ar.experiment.site import Site
from ar.loop.limits import Limits, Stop
from ar.models import ModelError, Trouble
from ar.records import State

MAX_BROKEN = 5
LONGEST_BACKOFF = 600.0
UNKNOWN_RESET = 900.0


class Retries:
    def __init__(self, site: Site, limits: Limits) -> None:
        self._site, self._limits = site, limits
        self.reset()

    def reset(self) -> None:
        self._broken = self._transient = 0

    def wait_out(self, error: ModelError) -> None:
        if error.trouble == Trouble.FATAL:
            raise ArError(str(error))
        if error.trouble == Trouble.BROKEN:
            self._broken += 1
            if self._broken >= MAX_BROKEN:
                raise Stop(
                    State.PAUSED, f"The proposer failed {self._broken} times in a row. The last: {error}"
                )
            pause = 0.25 * (self._broken - 1)
        elif error.retry_at is None and error.trouble == Trouble.LIMIT:
            pause = UNKNOWN_RESET
        else:
            # Backing off as well guards against a reset time that has already passed.
            pause = max(
                min(LONGEST_BACKOFF, 0.25 * 2 ** min(self._transient, 20)),
                (error.retry_at or 0) - time.time(),
            )
            self._transient += 1
        self._limits.sleep(self._site.history, str(error), time.time() + pause)
