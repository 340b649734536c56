#!/usr/bin/env python
"""The same as `teabud test`."""

import sys

from teabud_mm.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
