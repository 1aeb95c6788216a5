"""NASNet-A Mobile (4 @ 1056), put together from the cells of timm's NASNet-A Large."""

from timm.models.nasnet import CellStem0, CellStem1, FirstCell, NormalCell, ReductionCell0, ReductionCell1
from torch import Tensor, nn

STEM, FILTERS, CELLS_PER_STACK = 32, 44, 4


class NASNetMobile(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv0 = nn.Sequential(nn.Conv2d(3, STEM, 3, stride=2, bias=False), nn.BatchNorm2d(STEM, eps=0.001))
        self.cell_stem_0 = CellStem0(STEM, FILTERS // 4, pad_type="same")
        self.cell_stem_1 = CellStem1(STEM, FILTERS // 2, pad_type="same")
        self.cells = nn.ModuleList()
        before, last = FILTERS, 2 * FILTERS  # channels of the two latest outputs, which every cell takes
        for stack, reduction in enumerate((None, ReductionCell0, ReductionCell1)):
            filters = FILTERS * 2**stack
            if reduction:
                self.cells.append(reduction(before, filters, last, filters, pad_type="same"))
                before, last = last, 4 * filters
            for place in range(CELLS_PER_STACK):
                cell, left = (NormalCell, filters) if place else (FirstCell, filters // 2)
                self.cells.append(cell(before, left, last, filters, pad_type="same"))
                before, last = last, 6 * filters

    def forward_features(self, x: Tensor) -> Tensor:
        stem = self.conv0(x)
        before = self.cell_stem_0(stem)
        last = self.cell_stem_1(stem, before)
        for cell in self.cells:
            before, last = last, cell(last, before)
        return last.relu()

    def forward_head(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))

    def forward(self, x: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(x))
