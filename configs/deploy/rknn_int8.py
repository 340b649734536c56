_base_ = "rknn_fp16.py"

backend_config = dict(
    common_config=dict(quantized_algorithm="normal"),
    quantization_config=dict(
        do_quantization=True,
        dataset=None,  # For mmdeploy's own API: a folder of photos, or a file that lists them.
        max_images=100,  # Spread over the train split.
        float16=[],  # Patterns of the names of tensors to keep out of int8.
        # `teabud deploy` adds these in turn, for as long as mAP is outside the tolerance.
        fallbacks=["_preds|^scores_|^boxes_", "/neck/", "/stem/|/p2/"],
    ),
)
