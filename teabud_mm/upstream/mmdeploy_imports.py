"""mmdeploy imports a package with ``exec``, and then looks for it among its local names.

Since Python 3.13 (PEP 667), ``exec`` no longer leaves it there, and no rewriter would be applied.
"""

import sys

from mmdeploy.core.rewriters import function_rewriter, rewriter_utils


def exec_with_global_imports(code: str) -> None:
    caller = sys._getframe(1)
    exec(code, caller.f_globals, None if code.startswith("import ") else caller.f_locals)


for module in (function_rewriter, rewriter_utils):
    vars(module)["exec"] = exec_with_global_imports
