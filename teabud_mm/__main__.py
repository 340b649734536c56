"""``python -m teabud_mm`` is ``teabud``."""

import sys

from teabud_mm.cli import main

if __name__ == "__main__":
    sys.exit(main())
