"""A model's graph, fixed at the counts of hops that its streams keep meeting."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count
from threading import Lock, Thread

from edgecombo_runtime.engines import Engine

# By then a stream is likely to last, and so to repay the fixing.
CALLS_BEFORE_FIXING = 20
# Each keeps a copy of the weights. Chunks of one length give two counts.
MOST_COUNTS = 2

# A fork waits for the thread, or else the child could inherit a lock that onnxruntime holds.
_fixing = Lock()
if sys.platform != "win32":
    os.register_at_fork(
        before=_fixing.acquire, after_in_parent=_fixing.release, after_in_child=_fixing.release
    )


class FixedEngines:
    """They give the same bits as `general`, so a stream may change over at any call."""

    def __init__(self, general: Engine) -> None:
        self._general = general
        self._ready: dict[int, Engine] = {}
        self._calls: dict[int, Iterator[int]] = defaultdict(count)
        # The other engines gain nothing from fixed sizes.
        self._room = MOST_COUNTS if general.name == "onnxruntime" else 0

    @cached_property
    def one_hop(self) -> Engine:
        return self._general.specialised(hops=1)

    def for_call(self, hops: int) -> Engine:
        """The best engine so far. Fixing takes longer than a hop lasts, so no call waits for it."""
        if self._room > 0 and next(self._calls[hops]) == CALLS_BEFORE_FIXING:
            self._room -= 1
            with suppress(RuntimeError):  # No thread is to be had, as when Python exits.
                Thread(target=self._fix, args=[hops], daemon=False).start()
        return self._ready.get(hops, self._general)

    def _fix(self, hops: int) -> None:
        with _fixing:
            self._ready[hops] = self._general.specialised(hops=hops)
