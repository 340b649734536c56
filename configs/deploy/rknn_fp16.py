_base_ = "../_base_/deploy.py"

backend_config = dict(
    type="rknn",
    python=None,  # The interpreter of another environment that has the toolkit.
    channel_order="RGB",
    # Passed to the toolkit's config(). The model takes uint8 pixels, and scales them itself.
    common_config=dict(
        target_platform="rk3588", mean_values=[[0.0, 0.0, 0.0]], std_values=[[255.0, 255.0, 255.0]]
    ),
    quantization_config=dict(do_quantization=False),
)
