"""The real command in a process of its own, or its routes in this one."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import httpx2
from trainium_support.views.server.protocol import BoundedProtocol

ROOT = Path(__file__).parents[2]


def environment(home, hub=None):
    """With no token, and either a loopback Hub or none."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "HUGGING", "GRADIO_", "TRAINIUM_"))}
    reach = {"HF_ENDPOINT": hub.url} if hub else {"HF_HUB_OFFLINE": "1"}
    return kept | reach | {"HF_HOME": str(home), "GRADIO_ANALYTICS_ENABLED": "False"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=60, pause=0.02):
    """Waits for a condition. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return value


class Server:
    def __init__(self, env, *options, command=(sys.executable, "app.py"), port=None, cwd=ROOT):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx2.Client(base_url=self.url, timeout=60, trust_env=False)
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115 - closed by stop()
        arguments = [*command, "--port", str(self.port), *map(str, options)]
        self.process = subprocess.Popen(arguments, env=env, cwd=cwd, stdout=self._log, stderr=self._log)

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    def answers(self, path="/api/v1/status"):
        assert self.process.poll() is None, self.log
        try:
            reply = self.http.get(path)
        except httpx2.TransportError:
            return None
        return reply if reply.is_success else None

    def settled(self):
        until(lambda: (reply := self.answers()) and not reply.json()["refreshing"])
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.http.close()
        self._log.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class InProcess(Server):
    """The same page and routes on a thread, without Gradio, whose import is most of the time that a start takes."""

    def __init__(self, settings):
        import uvicorn
        from starlette.responses import HTMLResponse
        from trainium_support.views.gradio_app.document import FirstPaint
        from trainium_support.views.routes import routes
        from trainium_support.views.server.middleware import Front

        from trainium_support.service.answers import Lookup
        from trainium_support.service.loading import Store

        self._store = Store(settings, sample_if_empty=True)
        lookup, listener = Lookup(self._store), socket.socket(proto=socket.IPPROTO_TCP)
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        app = Front(routes(lookup), FirstPaint(HTMLResponse(""), lookup))
        self._server = uvicorn.Server(
            uvicorn.Config(app, http=BoundedProtocol, ws="none", lifespan="off", log_config=None)
        )
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.http = httpx2.Client(base_url=self.url, timeout=60, trust_env=False)
        self._store.start()
        self._thread.start()

    def answers(self, path="/api/v1/status"):
        return self.http.get(path).raise_for_status()

    def stop(self):
        self._store.stop()
        self.http.close()
        self._server.should_exit = True
        self._thread.join()
