"""The non-local block (Wang et al. 2018, embedded Gaussian)."""

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention


class NonLocalBlock(nn.Module):
    """Lets every position of a feature map draw on all the others. A new block is the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.theta, self.phi, self.g = (nn.Conv2d(channels, channels // 2, 1) for _ in range(3))
        self.project = nn.Conv2d(channels // 2, channels, 1)
        for parameter in self.project.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        # As one head of attention, since ONNX export wants that axis.
        query, key, value = (embed(x).flatten(2).mT[:, None] for embed in (self.theta, self.phi, self.g))
        mixed = scaled_dot_product_attention(query, key, value, scale=1.0)[:, 0]
        return x + self.project(mixed.transpose(1, 2).unflatten(2, x.shape[2:]))
