# What all deploy configs share. Thresholds and limits are those of the model's `test_cfg`.
custom_imports = dict(imports=["teabud_mm.deploy.plugin"])

onnx_config = dict(
    type="onnx",
    opset_version=17,
    keep_initializers_as_inputs=False,
    save_file="model.onnx",
    input_names=["input"],
    output_names=[],  # The task processor names them from the model.
    input_shape=None,  # Width and height. None takes the model's size.
)
codebase_config = dict(
    type="mmyolo",
    task="ObjectDetection",
    module=["teabud_mm.deploy.plugin"],
    model_type="teabud_mm",
    outputs="raw",
)
