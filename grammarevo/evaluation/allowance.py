"""How long a call may take when the user has set no timeout.

No limit can tell a slow call from an endless one, so a call that overruns is set aside and tried
again for much longer. Only when that is in vain are further calls given up: those that are stopped
at the same line of the fitness. docs/long-runs.md gives the rules.
"""

import math
from collections import Counter
from time import monotonic

import numpy as np

from grammarevo.evaluation.alarm import Limits, Stop
from grammarevo.evaluation.calls import Outcomes

FIRST = 10.0  # seconds; enough for a call that imports or compiles something
CAUTIOUS = 30.0  # the same, where a call that is stopped half way through that can't be undone
SHORTEST = 0.01
PATIENCE = 20.0  # for a second try of a call that looks like an endless loop
LONG_PATIENCE = 1_200.0  # for any other
SLOWER = 5  # a second try gets at least this many times the slowest call so far
RETRY_SHARE = 0.1  # of the run's time may go on further tries at a line that is known to hang


class Allowance:
    """The limits of one function's calls. With a `timeout` they are fixed, and nothing is retried.

    `time` is the run's limit. `first` is given for a function that the search does not depend on.
    With `lasting`, no fresh worker replaces the process in which a call was stopped.
    """

    def __init__(
        self,
        timeout: float | None,
        time: float = math.inf,
        first: float | None = None,
        lasting: bool = False,
    ) -> None:
        self.lasting = lasting
        self.timeout, self.began = timeout, monotonic()
        self.first = first or min(FIRST, time / 8)
        self.patience = first or min(PATIENCE, time / 4)
        self.returned = self.varied = first is not None  # some call has; two scores differ
        self.score: float | None = None  # the only one so far
        self.seconds = 0.0  # of the calls that returned
        self.slowest = 0.0  # of those that gave a score
        self.stops = 0  # of first tries, less those whose second try returned
        self.waits = 0  # calls that were stopped while they waited for something else
        self.scored: Counter[str] = Counter()  # second tries that gave a score, by line
        self.futile: Counter[str] = Counter()  # those that were stopped too
        self.wasted = 0.0  # the seconds of those

    def limits(self) -> Limits:
        """The limits of a first try. Stopped calls come to take about as long as all the others."""
        if self.timeout is not None:
            return Limits(self.timeout)
        busy = max(self.first * 0.5**self.stops + self.seconds / (1 + self.stops), SHORTEST)
        if self.waits and self.varied:
            return Limits(max(busy, SLOWER * self.slowest, 1.0), busy)
        # Until something is known to hang, a slow call may be loading data or importing.
        own = CAUTIOUS if self.lasting else FIRST * (not self.returned)
        return Limits(max(self._long(), busy), busy, 0 if self.futile else own * 0.25**self.stops)

    def retry(self, stop: Stop) -> Limits | None:
        """The limits of another try of a stopped call, or None to give it up."""
        hangs, age = self.hangs(stop), monotonic() - self.began
        if self.timeout is not None or (hangs and self.wasted > RETRY_SHARE * age):
            return None
        busy = max(self.patience, SLOWER * self.slowest, RETRY_SHARE * age)
        if not self.returned:  # the run has nothing else to do
            busy = max(busy, 2 * self.wasted, 4 * stop.seconds)
        # Where all that returned scored alike, those were rejections, and the slow calls matter.
        if not hangs and (stop.in_library or not stop.busy or (self.returned and not self.varied)):
            busy = max(busy, self._long())
        if stop.seconds >= LONG_PATIENCE and self.returned:
            return None
        busy = max(busy, 2 * stop.seconds)
        return Limits(busy if hangs else max(busy, self._long()), busy)

    def hangs(self, stop: Stop) -> bool:
        """Whether second tries from this line have mostly been in vain."""
        return self.futile[stop.place] > self.scored[stop.place]

    @property
    def wary(self) -> bool:
        """Whether a stopped call may well have been setting something up, and not looping."""
        return self.timeout is None and not self.futile

    def trusts(self, stop: Stop) -> bool:
        """Whether they have mostly given scores."""
        return self.scored[stop.place] > self.futile[stop.place]

    def note_outcomes(self, outcomes: Outcomes, retried: Stop | None) -> None:
        """Learn from calls that returned. `retried` is how the first try of one was stopped."""
        self.returned = True
        self.seconds += outcomes.seconds
        if self.varied and not retried and outcomes.seconds <= self.slowest:
            return
        scores = outcomes.fitness[np.isfinite(outcomes.fitness)]
        if len(scores):
            self.slowest = max(self.slowest, outcomes.seconds)
            self.score = scores[0] if self.score is None else self.score
            self.varied |= bool((scores != self.score).any())
        if retried:
            self.stops = max(self.stops - 1, 0)
            self.scored[retried.place] += len(scores) > 0

    def note_stop(self, stop: Stop, retried: Stop | None) -> None:
        """Learn from a call that overran."""
        if retried or stop.seconds >= LONG_PATIENCE:
            if self.returned:  # until then, every call may be this slow
                self.futile.update({stop.place, (retried or stop).place})
            self.wasted += stop.seconds
            self.waits += not stop.busy
        self.stops += not retried

    def _long(self) -> float:
        """With nothing to rank programs by, each wait in vain makes the next one longer."""
        return max(LONG_PATIENCE, SLOWER * self.slowest, 0 if self.varied else 4 * self.wasted)
