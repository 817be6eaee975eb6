"""A multilayer perceptron on the rays' fields, laid end to end in order of power."""

from torch import nn

from baselines.outdoor.config import BaselineConfig
from baselines.outdoor.regressor import FEATURES, Regressor


def build(config: BaselineConfig) -> Regressor:
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs in [config.rays * FEATURES] + [config.width] * (config.depth - 1):
        layers += [nn.Linear(inputs, config.width), nn.LayerNorm(config.width), nn.GELU()]
    return Regressor(nn.Sequential(*layers, nn.Linear(config.width, 3)))
