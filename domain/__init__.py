"""Plain values and rules. Nothing here reads the network or a user's files."""

import sys

from domain._moved import Finder

sys.meta_path.insert(0, Finder())
