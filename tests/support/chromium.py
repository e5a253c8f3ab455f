"""Finds a Chromium for the browser tests. Run as a module, it installs one if there is none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

# The headless shell comes first, since it spends no time on a window.
NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
MISSING = "No Chromium was found. Install one, or set CHROMIUM to its path."


def find(playwright):
    candidates = [os.environ.get("CHROMIUM"), *map(shutil.which, NAMES), playwright.chromium.executable_path]
    return next((path for path in candidates if path and Path(path).is_file()), None)


def launch(playwright):
    path = find(playwright)
    if path is None:
        raise RuntimeError(f"{MISSING} `make test` tries to install one.")
    return playwright.chromium.launch(executable_path=path, args=["--disable-background-networking", "--disable-quic"])


def install():
    installers = [[sys.executable, "-m", "playwright", "install", "chromium"]]
    if shutil.which("apt-get") and os.geteuid() == 0:
        get = "DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium"
        apt = f"apt-get update -qq; {get} chromium-headless-shell || {get}"
        installers.insert(0, ["sh", "-c", apt])
    with sync_playwright() as playwright:
        for installer in installers:
            if find(playwright) is None:
                subprocess.run(installer, check=False)
        if find(playwright) is None:
            sys.exit(MISSING)


if __name__ == "__main__":
    install()
