#!/usr/bin/env python
"""The same as `teabud deploy`."""

import sys

from teabud_mm.cli import main

if __name__ == "__main__":
    sys.exit(main(["deploy", *sys.argv[1:]]))
