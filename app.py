"""Wires the store to the views and serves them. This is what a Space runs."""

import gc
import logging
import socket
import sys
from contextlib import suppress

import pyarrow as pa
import uvicorn

from trainium_support.domain.errors import BadInput, Refusal
from trainium_support.service.answers import Lookup
from trainium_support.service.loading import Store
from trainium_support.settings import Parser, Settings, add_server_options, add_source_options, settings_from
from trainium_support.views import BoundedProtocol, site

_USUAL_PORTS = range(7860, 7960)


def serve(settings: Settings) -> None:
    """Returns on Ctrl-C. Raises a Refusal if the data or the address is unusable."""
    log = logging.getLogger("trainium_support.service")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    # Arrow's own allocator keeps tens of megabytes after a load; the system's gives them back.
    pa.set_memory_pool(pa.system_memory_pool())
    with suppress(KeyboardInterrupt), _bind(settings) as listener:
        # Starting makes a great many objects that last. Scanning them slows the start, and stalls requests later.
        gc.disable()
        try:
            store = Store(settings, sample_if_empty=True)
            served = site(Lookup(store), settings)
        finally:
            gc.freeze()
            gc.enable()
        # Open streams (MCP, a list being checked) must not hold up Ctrl-C.
        config = uvicorn.Config(
            served, http=BoundedProtocol, log_level="warning", access_log=False, timeout_graceful_shutdown=1
        )
        # A keystroke waits this long each time that it needs Python's lock back from a busy thread; 5 ms by default.
        sys.setswitchinterval(0.0002)
        store.start()
        listener.listen()
        host = f"[{settings.host}]" if listener.family == socket.AF_INET6 else settings.host
        print(f"Running on http://{host}:{listener.getsockname()[1]}", flush=True)
        try:
            uvicorn.Server(config).run([listener])
        finally:
            store.stop()


def _bind(settings: Settings) -> socket.socket:
    host, reason = settings.host.strip("[]"), None
    for port in _USUAL_PORTS if settings.port is None else [settings.port]:
        # Naming the protocol makes asyncio set TCP_NODELAY; without it each reply can wait 40 ms for an ACK.
        listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except OSError as error:
            listener.close()
            reason = error.strerror
        else:
            return listener
    raise BadInput(
        f"Cannot listen on {settings.host}:{settings.port or _USUAL_PORTS[0]}: {reason}. Try another --port or --host."
    )


def main(argv: list[str] | None = None) -> int:
    parser = Parser(description="Serve the Trainium model support page.")
    add_server_options(parser)
    add_source_options(parser)
    try:
        serve(settings_from(parser.parse_args(argv)))
    except Refusal as refusal:
        print(f"error: {refusal}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
