"""What visitors send: read in memory, within a limit, and never stored."""

from starlette.requests import ClientDisconnect, Request

from trainium_support.domain import limits
from trainium_support.domain.errors import BadInput, over_limit

from .waiting import BULK

UPLOADS = {
    "check": ("list", limits.LIST_BYTES),
    "explain": ("log", limits.LOG_BYTES),
    "match": ("package list", limits.LIST_BYTES),
}
"""By route: what the body is called, and its most bytes."""


async def read_upload(request: Request, route: str) -> bytes:
    what, most = UPLOADS[route]
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise BadInput(f"Send the {what} itself as the body, not a form. With curl, use --data-binary @FILE.")
    if int(request.headers.get("content-length", 0)) > most:
        raise over_limit(what, most)
    BULK.admit()  # before megabytes are taken in for nothing
    content = bytearray()
    try:
        async for chunk in request.stream():
            content += chunk
            if len(content) > most:
                raise over_limit(what, most)
    except ClientDisconnect:
        raise BadInput(f"The {what} was cut short. Send it again.") from None
    return bytes(content)
