"""The page's scripts and styles."""

import hashlib
from pathlib import Path
from urllib.parse import quote

from fastapi import APIRouter, Response

from trainium_support.domain.errors import NotFound

STATIC = Path(__file__).parents[1] / "static"
SCRIPTS = {path.name: path.read_bytes() for path in sorted(STATIC.glob("*.js"))}
# The address changes with the content, so browsers may keep the files for good.
FOLDER = f"ui/static/{hashlib.sha256(b''.join(SCRIPTS.values())).hexdigest()[:12]}"
STYLES = "".join(path.read_text("utf-8") for path in sorted(STATIC.glob("*.css")))
# Inline, because Chromium fetches an icon that has an address again at each change of the URL.
ICON = f"data:image/svg+xml,{quote((STATIC / 'icon.svg').read_text('utf-8'))}"


def asset_routes() -> APIRouter:
    routes = APIRouter()

    @routes.get(f"/{FOLDER}/{{name}}")
    async def script(name: str) -> Response:
        if name not in SCRIPTS:
            raise NotFound("Not found.")
        return Response(SCRIPTS[name], media_type="text/javascript", headers={"Cache-Control": "max-age=31536000"})

    return routes
