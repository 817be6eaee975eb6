"""Nearest neighbour on the raw NeRF² spectrum."""

import numpy as np
import torch

from glocfm.nerf2.dataset import SpectrumSplits


class NearestNeighbour:
    name = "Nearest neighbour"

    @staticmethod
    def look_up(data: SpectrumSplits, split: str) -> np.ndarray:
        known, images = data.known(split), torch.from_numpy(data.measurements.images).double()
        nearest = torch.cdist(images[data[split]], images[known]).argmin(1).numpy()
        return data.measurements.positions[known[nearest]]
