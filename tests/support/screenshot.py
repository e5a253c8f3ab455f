"""Takes the README's picture. It shows the sample, so that no invented result sits on a real model."""

import sys
import tempfile

from playwright.sync_api import sync_playwright

from tests.support import chromium
from tests.support.server import Server, environment

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, Server(environment(home), "--sample") as app, sync_playwright() as tool:
        page = chromium.launch(tool).new_page(viewport={"width": 1440, "height": 960})
        page.goto(f"{app.settled().url}/?view=trending&model=sample/Qwen3-8B")
        page.wait_for_selector("gradio-app #detail .script span", state="attached")
        page.screenshot(path=sys.argv[1])
