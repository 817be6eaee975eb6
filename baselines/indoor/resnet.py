"""The residual block of iArk and DLoc."""

from torch import Tensor, nn


class Residual(nn.Module):
    """Group normalisation, since a batch comes from only a few rooms."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1),
            nn.GroupNorm(4, outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3, 1, 1),
        )
        self.skip = (
            nn.Identity() if (inputs, stride) == (outputs, 1) else nn.Conv2d(inputs, outputs, 1, stride)
        )

    def forward(self, images: Tensor) -> Tensor:
        return (self.skip(images) + self.body(images)).relu()
