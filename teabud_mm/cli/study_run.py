"""One run of a study, in a process of its own. It reads its arguments from standard input."""

import pickle
import sys

from teabud_mm.cli import run_command

if __name__ == "__main__":
    sys.exit(run_command("train", pickle.load(sys.stdin.buffer)))
