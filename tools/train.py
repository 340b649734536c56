#!/usr/bin/env python
"""The same as `teabud train`."""

import sys

from teabud_mm.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
