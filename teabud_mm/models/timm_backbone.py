"""A backbone from timm, which may start from its pretrained weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.model import BaseModule
from torch import Tensor, nn

from teabud_mm.errors import UserError
from teabud_mm.registry import MODELS


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """The first stages of a timm model, and optionally a last stage of our own layers.

    Pretrained weights are read only when training starts. A trained checkpoint holds all
    weights, so it needs neither the hub nor the folder.

    Args:
        architecture: timm's name of the model, without a tag for its weights.
        pretrained: A model's name on the Hugging Face hub, or a folder with its ``config.json``
            and ``model.safetensors``. None starts from random weights.
        out_indices: timm's feature maps to return. The stages after the last are left out.
        frozen_stages: The layers up to the feature map of this index do not train.
        tail: Configs of layers that make one more map from the last one.

    Example:
        >>> backbone = TimmBackbone("resnet18", "timm/resnet18.a1_in1k", out_indices=(2, 3))
        >>> [x.shape[1:] for x in backbone(torch.zeros(1, 3, 64, 64))]
        [torch.Size([128, 8, 8]), torch.Size([256, 4, 4])]
    """

    def __init__(
        self,
        architecture: str,
        pretrained: str | None = None,
        out_indices: Sequence[int] = (2, 3, 4),
        frozen_stages: int = -1,
        tail: Sequence[dict] = (),
        init_cfg: dict | None = None,
    ) -> None:
        import timm

        super().__init__(init_cfg)
        if architecture not in timm.list_models():
            raise UserError(f"timm has no architecture {architecture}")
        self.pretrained = pretrained
        self._options: dict = dict(features_only=True, out_indices=tuple(out_indices))
        self.features: Any = timm.create_model(architecture, **self._options)
        self.tail = nn.Sequential(*map(MODELS.build, tail))
        self._frozen = self._layers_up_to(frozen_stages) if frozen_stages >= 0 else []
        for layer in self._frozen:
            for parameter in layer.parameters(recurse=False):
                parameter.requires_grad_(False)
        self.train()

    def _layers_up_to(self, index: int) -> list[nn.Module]:
        # timm may flatten a model, and then writes underscores for the dots in a name.
        last = self.features.feature_info.info[index]["module"].replace(".", "_") + "_"
        names, layers = zip(*self.features.named_modules(), strict=True)
        inside = [f"{name}.".replace(".", "_").startswith(last) for name in names]
        return list(layers[: len(inside) - inside[::-1].index(True)])

    def init_weights(self) -> None:
        import timm

        if self.pretrained and not self.is_init:
            place = "local-dir" if Path(self.pretrained).is_dir() else "hf-hub"
            try:
                source = timm.create_model(f"{place}:{self.pretrained}", True, **self._options)
                self.features.load_state_dict(source.state_dict())
            except Exception as error:  # The hub's client has many kinds of error.
                raise UserError(
                    f"cannot load the pretrained weights {self.pretrained}: {error}\nSet "
                    "HF_ENDPOINT to a mirror of the hub, or model.backbone.pretrained to a folder"
                ) from error
        super().init_weights()

    def train(self, mode: bool = True) -> "TimmBackbone":
        super().train(mode)
        for layer in self._frozen:
            layer.training = False
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = self.features(images)
        return (*maps, self.tail(maps[-1])) if self.tail else tuple(maps)
