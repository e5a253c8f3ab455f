"""HTTP as httptools reads it, which takes far less time than h11 but sets no limit on a request's headers."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from trainium_support.domain import limits


class BoundedProtocol(HttpToolsProtocol):
    _held = 0
    """The bytes that have come since the parser last handed anything on."""

    def data_received(self, data: bytes) -> None:
        self._held += len(data)
        super().data_received(data)
        if self._held > limits.HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The address and headers are longer than {limits.HEADER_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._held = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)
