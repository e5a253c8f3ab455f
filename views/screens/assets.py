"""The page's scripts and styles."""

import hashlib
from functools import cache
from pathlib import Path
from urllib.parse import quote

from fastapi import APIRouter, Response

from trainium_support.domain.errors import NotFound

from . import tabs

STATIC = Path(__file__).parents[1] / "static"
SCRIPTS = {path.name: path.read_bytes() for path in sorted(STATIC.glob("*.js"))}
# The address changes with the content, so browsers may keep the files for good.
FOLDER = f"ui/static/{hashlib.sha256(b''.join(SCRIPTS.values())).hexdigest()[:12]}"


@cache
def head() -> str:
    styles = "".join(path.read_text("utf-8") for path in sorted(STATIC.glob("*.css")))
    for name in ("message", *(tab.name for tab in tabs.ALL)):
        styles += f'#app[data-show="{name}"] [data-for]:not([data-for~="{name}"]) {{ display: none !important; }}'
    # Inline, because Chromium fetches an icon that has an address again at each change of the URL.
    icon = f"data:image/svg+xml,{quote((STATIC / 'icon.svg').read_text('utf-8'))}"
    return f'<link rel="icon" href="{icon}"><style>{styles} #app .mark {{ --icon: url("{icon}"); }}</style>'


def scripts() -> str:
    preloads = "".join(f'<link rel="modulepreload" href="{FOLDER}/{name}">' for name in SCRIPTS)
    return f'{preloads}<script type="module" async src="{FOLDER}/main.js"></script>'


def asset_routes() -> APIRouter:
    routes = APIRouter()

    @routes.get(f"/{FOLDER}/{{name}}")
    async def script(name: str) -> Response:
        if name not in SCRIPTS:
            raise NotFound("Not found.")
        return Response(SCRIPTS[name], media_type="text/javascript", headers={"Cache-Control": "max-age=31536000"})

    return routes
