"""Starts the trainium-support command in a checkout."""

import sys

from trainium_support.commands.main import main

if __name__ == "__main__":
    sys.exit(main())
