"""Shares of the Hub's allowance, which without a token is 500 API calls and 3,000 file requests in five minutes."""

import threading

from cachetools import TTLCache

WINDOW_SECONDS = 300
REFRESH_CALLS = 200
"""For the facts of models outside the rankings. The dataset, bucket and rankings take about 50 more."""
VISITOR_CALLS = 200
REFRESH_FILES = 1000
VISITOR_FILES = 400
"""Both are of config.json, which a redirect may make two requests each."""


class Budget:
    def __init__(self, calls: int, window: float = WINDOW_SECONDS) -> None:
        self.calls = calls
        self._spent: TTLCache[object, None] = TTLCache(calls, window)
        self._lock = threading.Lock()

    def take(self, reserve: int = 0) -> bool:
        """Spend one call, unless that would leave fewer than `reserve`."""
        with self._lock:
            if len(self._spent) + reserve >= self.calls:
                return False
            self._spent[object()] = None
            return True
