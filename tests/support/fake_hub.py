"""A small Hub on loopback, for the real client to talk to."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support import dataset

PAGE = 40


class FakeHub:
    def __init__(self, files=None, models=dataset.MODELS):
        self.files = dataset.files() if files is None else files
        self.models = list(models)
        self.renamed = {"old-timer": "community/old-timer"}
        self.folders = [f"neuronxcc-{dataset.OLD_CC}", "neuronxcc-2.29.16866.0"]
        self.requests = []
        self.page = PAGE
        self._faults = {}
        self._released = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    @property
    def revision(self):
        return hashlib.sha1(b"".join(name.encode() + body for name, body in sorted(self.files.items()))).hexdigest()

    def fail(self, fault, where=""):
        """For addresses that match `where`: "drop", "hang", "stall", "cut", or (status, body[, headers])."""
        self._faults[where] = fault

    def recover(self):
        self._faults = {}
        self._released.set()
        self._released = threading.Event()

    def count(self, text):
        return sum(text in address for address in self.requests)

    def close(self):
        self.recover()
        self._server.shutdown()
        self._server.server_close()

    def reply(self, address):
        """A fault's name, or (status, body, headers)."""
        self.requests.append(address)
        fault = next((fault for where, fault in self._faults.items() if re.search(where, address)), None)
        if fault == "stall":  # answers properly, once released
            self._released.wait(60)
        elif fault == "hang":
            self._released.wait(60)
            return "drop"
        elif fault:
            return fault
        parts = urlsplit(address)
        return self._route(unquote(parts.path), parse_qsl(parts.query))

    def _route(self, path, pairs):
        if path == "/api/models":
            return self._list(pairs)
        if name := _tail("/api/models/", path):
            if name in self.renamed:
                return 307, b"", {"Location": f"/api/models/{self.renamed[name]}"}
            return (200, self._find(name)) if self._find(name) else (401, b"", {"X-Error-Code": "RepoNotFound"})
        if path.startswith("/api/buckets/"):
            return 200, [{"type": "directory", "path": name} for name in self.folders]
        if _tail("/api/datasets/aws-neuron/[^/]+/tree/", path):
            files = [(name, body) for name, body in self.files.items() if name.startswith("data/")]
            entries = [{"path": n, "size": len(b), "oid": hashlib.sha1(b).hexdigest()} for n, b in files]
            return 200, [{"type": "directory", "path": "data/deep"}, *({"type": "file"} | e for e in entries)]
        if path.startswith("/api/datasets/aws-neuron/"):
            return 200, {"sha": self.revision}
        if name := _tail("/datasets/[^/]+/[^/]+/resolve/[^/]+/", path):
            return 200, self.files[name]
        if path.endswith("/config.json") and (found := self._find(path[1:].split("/resolve/")[0])):
            return 200, {"text_config": {"num_key_value_heads": found.get("kv_heads")}}
        return 404, b"", {"X-Error-Code": "RepoNotFound"}

    def _find(self, name):
        return next((model for model in self.models if model["id"].lower() == name.lower()), None)

    def _list(self, pairs):
        query = dict(pairs)
        found = [model for model in self.models if query.get("search", "").lower() in model["id"].lower()]
        if "pipeline_tag" in query:
            found = [model for model in found if model["pipeline_tag"] == query["pipeline_tag"]]
        # Trending is the reverse of downloads, so that tests can tell the two apart.
        found.sort(key=lambda model: model["downloads"], reverse=query["sort"] == "downloads")
        end = int(query.get("cursor", 0)) + self.page
        following = urlencode([*(pair for pair in pairs if pair[0] != "cursor"), ("cursor", end)])
        link = {"Link": f'<{self.url}/api/models?{following}>; rel="next"'} if end < len(found) else {}
        return 200, found[end - self.page : end], link


def _tail(pattern, path):
    found = re.match(pattern, path)
    return path[found.end() :] if found else None


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A client that gave up is what many tests arrange."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        reply = self.server.hub.reply(self.path)
        if reply == "drop":
            return
        status, body, *headers = (200, b"half of it") if reply == "cut" else reply
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(body) * (2 if reply == "cut" else 1))
        for name, value in dict(*headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
