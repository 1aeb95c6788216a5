"""An encoder under a trainable head, for as long as tuning lasts."""

import torch
from torch import Tensor, nn

from longleaf.encoding import Encoder
from longleaf.encoding.encoder import NECK_WIDTH, new_neck
from longleaf.encoding.precision import quick_trunk
from longleaf.estimators.head import without_standardising


class Network(nn.Module):
    """Takes batches of RGB pixels from 0 to 255, channels first, and gives logits."""

    def __init__(self, encoder: Encoder, head: str, classes: int) -> None:
        super().__init__()
        self.backbone, self.features = encoder.backbone, encoder.features
        self.quick_trunk = lambda: quick_trunk(encoder, self.device)  # once the trunk is frozen
        self.neck: nn.Module = nn.Identity()
        width = encoder.feature_width
        if head == "standardised":
            self.neck = nn.BatchNorm1d(width, affine=False)
        elif head == "ymuft":
            self.neck, width = new_neck(width), NECK_WIDTH
        self.class_layer = nn.Linear(width, classes)

    @property
    def device(self) -> torch.device:
        return self.class_layer.bias.device

    def changing_state(self) -> dict[str, Tensor]:
        """What tuning changes. The frozen weights can be over a gigabyte, and are loaded anew by every run."""
        frozen = {name for name, parameter in self.named_parameters() if not parameter.requires_grad}
        return {name: values for name, values in self.state_dict().items() if name not in frozen}

    def classify(self, features: Tensor) -> Tensor:
        return self.class_layer(self.neck(features))

    @torch.no_grad()
    def class_weights(self) -> tuple[Tensor, Tensor]:
        """The weight and bias that classify the finished encoder's embeddings."""
        weight, bias = self.class_layer.weight.detach(), self.class_layer.bias.detach()
        if isinstance(self.neck, nn.BatchNorm1d):
            mean, variance = self.neck.get_buffer("running_mean"), self.neck.get_buffer("running_var")
            return without_standardising(weight, bias, mean, (variance + self.neck.eps).rsqrt())
        return weight, bias
