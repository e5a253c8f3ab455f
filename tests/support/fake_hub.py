"""A small Hub on loopback, for the real client to talk to."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support import dataset

PAGE = 40
EXPIRED, NO_GATED = "hf_expired", "hf_no_gated"  # tokens
# What is sent at once. After it comes a byte at a time, without end.
DRIPS = {
    "drip headers": b"HTTP/1.1 200 OK\r\nX-Slow: ",
    "drip body": b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n",
    "drip error": b"HTTP/1.1 503 Busy\r\nContent-Length: 999999\r\n\r\n",
    "drip redirect": b"HTTP/1.1 302 Found\r\nLocation: /\r\nContent-Length: 999999\r\n\r\n",
}


class FakeHub:
    def __init__(self, files=None, models=dataset.MODELS):
        self.files = dataset.files() if files is None else files
        self.models = list(models)
        self.renamed = {"old-timer": "community/old-timer"}
        self.folders = [f"neuronxcc-{dataset.OLD_CC}", "neuronxcc-2.29.16866.0"]
        self.requests = []
        self.tokens = []  # the one sent with each request, or None
        self.page = PAGE
        self.in_lfs = {"data/b.parquet", "data/next.parquet"}
        self.unlisted = set()  # files that the tree leaves out
        self.names_siblings = True
        self.dripping = 0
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
        """Where the address matches: "drop", "hang", "stall", "cut", one of DRIPS, or (status, body[, headers])."""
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

    def reply(self, address, token=None):
        """A fault's name, or (status, body, headers)."""
        self.requests.append(address)
        self.tokens.append(token)
        if token == EXPIRED:
            return 401, b"", {"X-Error-Message": 'User Access Token "laptop" is expired'}
        if token == NO_GATED and any(each.get("gated") and f"/{each['id']}" in address for each in self.models):
            return 403, b"", {"X-Error-Message": "Please enable access to public gated repositories"}
        released = self._released  # before the faults are read, or a recovery in between would be missed
        fault = next((fault for where, fault in self._faults.items() if re.search(where, address)), None)
        if fault == "stall":  # answers properly, once released
            released.wait(60)
        elif fault == "hang":
            released.wait(60)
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
            names = [name for name in self.files if name.startswith("data/") and name not in self.unlisted]
            return 200, [{"type": "directory", "path": "data/deep"}, *map(self._entry, names)]
        if path.startswith("/api/datasets/aws-neuron/"):
            siblings = {"siblings": [{"rfilename": name} for name in self.files]} if self.names_siblings else {}
            return 200, {"sha": self.revision} | siblings
        if name := _tail("/datasets/[^/]+/[^/]+/resolve/[^/]+/", path):
            return (200, self.files[name]) if name in self.files else (404, b"", {"X-Error-Code": "EntryNotFound"})
        if path.endswith("/config.json") and (found := self._find(path[1:].split("/resolve/")[0])):
            return 200, found.get("config_file", {"text_config": {"num_key_value_heads": found.get("kv_heads")}})
        return 404, b"", {"X-Error-Code": "RepoNotFound"}

    def _entry(self, name):
        body = self.files[name]
        entry = {"type": "file", "path": name, "size": len(body)}
        if name not in self.in_lfs:
            return entry | {"oid": _blob_id(body)}
        digest = hashlib.sha256(body).hexdigest()
        pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(body)}\n".encode()
        return entry | {
            "oid": _blob_id(pointer),
            "lfs": {"oid": digest, "size": len(body), "pointerSize": len(pointer)},
        }

    def drip(self, start, out):
        released = self._released
        self.dripping += 1
        try:
            out.write(start)
            while not released.wait(0.05):
                out.write(b"x")
        finally:
            self.dripping -= 1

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


def _blob_id(body):
    return hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()


def _tail(pattern, path):
    found = re.match(pattern, path)
    return path[found.end() :] if found else None


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A client that gave up is what many tests arrange."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        reply = self.server.hub.reply(self.path, self.headers.get("Authorization", "").removeprefix("Bearer ") or None)
        if reply == "drop":
            return
        if isinstance(reply, str) and reply in DRIPS:
            self.server.hub.drip(DRIPS[reply], self.wfile)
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
