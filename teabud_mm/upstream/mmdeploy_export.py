"""mmdeploy's rewriters need the TorchScript exporter, which torch 2.9 ceased to default to."""

import inspect
from typing import Any

from mmdeploy.core import FUNCTION_REWRITER


@FUNCTION_REWRITER.register_rewriter("torch.onnx.export")
def export_by_tracing(*args: Any, **kwargs: Any) -> Any:
    export = FUNCTION_REWRITER.get_context().origin_func
    if "dynamo" in inspect.signature(export).parameters:
        kwargs.setdefault("dynamo", False)
    return export(*args, **kwargs)
