"""Heavy requests take turns, and past a bound are refused while searches go on."""

import threading
from concurrent.futures import ThreadPoolExecutor

from trainium_support.views.server.waiting import BULK

from tests.support.server import until
from trainium_support.service.answers import export


def test_past_a_bound_heavy_work_is_refused_at_once_and_searches_still_answer(api, monkeypatch):
    released, room, running = threading.Event(), BULK.room, []

    def slow_export(_):
        running.append(True)
        return released.wait(60) and b"done"

    monkeypatch.setattr(export, "to_parquet", slow_export)
    with api, ThreadPoolExecutor(room) as pool:
        waiting = [pool.submit(api.get, "results.parquet") for _ in range(room)]
        until(lambda: running and not BULK.room)
        refused = [api.get("models?limit=1000"), api.get("models.csv")]
        refused += [api.post(route, content="x") for route in ("explain", "match", "check")]
        searched, at_once = api.get("models?q=lynx&view=all&sort=cores"), len(running)
        released.set()
        assert [each.result().content for each in waiting] == [b"done"] * room
        assert {(reply.status_code, reply.headers["retry-after"]) for reply in refused} == {(503, "2")}
        assert (searched.status_code, at_once, api.get("models.csv").status_code) == (200, 1, 200)
