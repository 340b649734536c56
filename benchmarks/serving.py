import os
import subprocess
import sys
from contextlib import contextmanager

RUN = "import sys; from teabud_mm.cli import main; sys.exit(main())"


@contextmanager
def served(bundle, *arguments, **environment):
    """``teabud serve`` on a free port. Gives the address that it prints, and its process id."""
    command = [sys.executable, "-c", RUN, "serve", bundle, "--port", "0", *arguments]
    options = dict(stdout=subprocess.PIPE, text=True, env=os.environ | environment)
    with subprocess.Popen(command, **options) as process:
        try:
            yield process.stdout.readline().split()[1], process.pid
        finally:
            process.terminate()
