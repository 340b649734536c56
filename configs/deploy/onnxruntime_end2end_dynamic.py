# Any batch size, and any input whose sides are multiples of 32.
_base_ = "onnxruntime_end2end.py"

onnx_config = dict(
    dynamic_axes=dict(
        input={0: "batch", 2: "height", 3: "width"},
        dets={0: "batch", 1: "boxes"},
        labels={0: "batch", 1: "boxes"},
    )
)
