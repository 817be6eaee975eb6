"""GLocFM's equations written out for one sample, with no shortcuts. It borrows only the model's weights."""

import itertools

import numpy as np
import torch
from torch.nn import functional as F

from glocfm.model.scene_encoder import NEIGHBOURS, SEGMENT_POINTS, VOXELS, point_inputs

LIGHT = 299_792_458.0


def tensor(array):
    return torch.tensor(np.array(array), dtype=torch.float32)


def attend(layer, tokens):
    parts = (
        part.unflatten(-1, (layer.heads, -1)).transpose(-2, -3)
        for part in layer.project_in(tokens).chunk(3, -1)
    )
    tokens = tokens + layer.project_out(F.scaled_dot_product_attention(*parts).transpose(-2, -3).flatten(-2))
    return tokens + layer.feed_forward(tokens)


def farthest_points(points, count):
    chosen, distance = [0], (points - points[0]).square().sum(1)
    while len(chosen) < count:
        chosen.append(int(distance.argmax()))
        distance = torch.minimum(distance, (points - points[chosen[-1]]).square().sum(1))
    return chosen


def encode_scene(encoder, cloud):
    features = encoder.embed(point_inputs(cloud))
    for size, network in zip(encoder.level_sizes, encoder.levels):  # Eq. 5
        kept = farthest_points(cloud[:, :3], size)
        offsets = cloud[None, :, :3] - cloud[kept, None, :3]
        near = offsets.norm(dim=-1).topk(NEIGHBOURS, largest=False).indices
        features = network(torch.cat([offsets.take_along_dim(near[..., None], 1), features[near]], -1)).amax(
            1
        )
        cloud = cloud[kept]
    return cloud[:, :3], cloud[:, 3:6], attend(encoder.attention, features)


def opacity_lattice(field, points, features, low, high):
    volume = torch.zeros(*VOXELS, field.reduce.out_features + 1)
    for point, feature in zip(points, features):
        x, y, z = ((point - low) / (high - low) * (tensor(VOXELS) - 1)).round().long()
        volume[x, y, z] += torch.cat([field.reduce(feature), torch.ones(1)])
    volume = volume / volume[..., -1:].clamp(min=1)
    return F.softplus(field.convolve(volume.permute(3, 0, 1, 2))[0] - 2)


def trilinear(lattice, points, low, high):
    last = tensor(VOXELS) - 1
    place = ((points - low) / (high - low)).clamp(0, 1) * last
    corner = place.floor().minimum(last - 1)
    value = 0
    for step in itertools.product([0, 1], repeat=3):
        index = corner + tensor(step)
        value = value + lattice[index.long().unbind(-1)] * (1 - (place - index).abs()).prod(-1)
    return value


def response(radio, direction):
    """Antenna index = column × rows + row; rows run from +z down and columns from −y to +y."""
    places = [
        [0, c - (radio.cols - 1) / 2, (radio.rows - 1) / 2 - r]
        for c in range(radio.cols)
        for r in range(radio.rows)
    ]
    return torch.exp(2j * torch.pi * radio.spacing_wavelengths * (direction @ tensor(places).T))


def rf_inputs(radio, taps):
    """taps: (antennas, L)."""
    grid, rows = taps.T.reshape(-1, radio.cols, radio.rows), []
    power = grid.abs().square().mean((1, 2))
    for tap, (here, after) in enumerate(zip(grid, grid.roll(-1, 0))):
        beams = torch.fft.fft2(here.flip(1), (7, 7)).abs().square().flatten() / here.numel() ** 2 / power[tap]
        across = (here[1:] * here[:-1].conj()).mean() / power[tap]
        up = (here[:, 1:] * here[:, :-1].conj()).mean() / power[tap]
        later = (here * after.conj()).mean() / (power[tap] * power.roll(-1)[tap]).sqrt()
        share = power[tap] / power.sum()
        parts = [2 * part for value in (across, up, later) for part in (value.real, value.imag)]
        rows.append(
            [*6 * beams, share.log() / 3 + 1.5, 3 * share.sqrt(), *parts, 2 * across.angle(), 2 * up.angle()]
        )
    return tensor(rows), power.sum()


@torch.no_grad()
def locate_one(model, scene, csi):
    """csi: (receivers, antennas, subcarriers), in units of the free-space amplitude at 1 m."""
    config, radio, priors, scorer = model.config, scene.radio, model.priors, model.scorer
    low, high = tensor(scene.bounds)
    cells = (config.grid, config.grid, config.grid_heights)
    spacing = (high - low) / tensor(cells)
    candidates = low + (tensor(list(np.ndindex(cells))) + 0.5) * spacing
    points, normals, features = encode_scene(model.scene_encoder, tensor(scene.cloud))
    lattice = opacity_lattice(model.opacity, points, features, low, high)

    def log_visibility(x, y):  # Eq. 6 and 7
        along = [
            trilinear(lattice, x + t / (SEGMENT_POINTS + 1) * (y - x), low, high)
            for t in range(1, SEGMENT_POINTS + 1)
        ]
        return -F.softplus(model.opacity.gamma) * (y - x).norm(dim=-1) / SEGMENT_POINTS * sum(along)

    def distance(x, y):
        return (x - y).norm(dim=-1).clamp(min=0.05)

    azimuth, elevation = torch.deg2rad(torch.cartesian_prod(*[torch.arange(-87.5, 90, 5)] * 2)).T
    directions = torch.stack(
        [elevation.cos() * azimuth.cos(), elevation.cos() * azimuth.sin(), elevation.sin()], 1
    )
    beamformer, tap_numbers = response(radio, directions).conj(), torch.arange(config.taps)

    def beam_pattern(direction):
        return (response(radio, direction) @ beamformer.T).abs().square()

    def delay_kernel(length):
        return torch.sinc(length[..., None] / LIGHT * radio.bandwidth_hz - tap_numbers).square()

    tokens, cosines = [], []
    d_mj, v_mj = distance(candidates[:, None], points), log_visibility(candidates[:, None], points)
    for p, q, channel in zip(tensor(scene.receivers), tensor(scene.rotations), csi):
        turns = tensor(radio.offsets_hz / radio.bandwidth_hz)[:, None] * tap_numbers
        taps = channel @ torch.exp(2j * torch.pi * turns) / len(turns)
        observed = (beamformer @ taps).abs().square().T  # Eq. 11

        d, v = distance(candidates, p), log_visibility(candidates, p)
        direct = (
            -priors.path_loss_exponent * d.log() + v + priors.calibrate(torch.stack([d / 5, v], 1))[:, 0]
        )  # Eq. 8
        direct = direct.exp()[:, None] * delay_kernel(d)
        d_rj = distance(points, p)
        rays = [(candidates[:, None] - points) / d_mj[..., None], (p - points) / d_rj[:, None]]
        z = torch.cat([part.expand(len(candidates), -1, -1) for part in (*rays, normals, features)], -1)
        alpha = priors.reflect_out(priors.reflect_in(z).relu())[..., 0]  # Eq. 9
        reflected = (
            -priors.path_loss_exponent * (d_mj.log() + d_rj.log()) + v_mj + log_visibility(points, p) + alpha
        )  # Eq. 10
        reflected = reflected.exp()[..., None] * delay_kernel(d_mj + d_rj)  # Eq. 3
        local = (candidates - p) @ q / d[:, None]
        predicted = direct[..., None] * beam_pattern(local)[:, None] + reflected.mT @ beam_pattern(
            -rays[1] @ q
        )  # Eq. 4, 12–14
        cosine = (
            predicted.flatten(1) @ observed.flatten() / predicted.flatten(1).norm(dim=1) / observed.norm()
        )  # Eq. 15

        inputs, power = rf_inputs(radio, taps)
        encoded = scorer.embed_tap(inputs) + scorer.tap_code
        for layer in scorer.rf_encoder:
            encoded = attend(layer, encoded)
        weights = (
            F.normalize(direct + reflected.sum(1), p=1, dim=1) if config.profile_pooling else scorer.pooling
        )
        xi = scorer.confidence(torch.stack([4 * cosine - 2, (power.log() / 2 + 1).expand_as(cosine)], 1))
        relative = torch.cat(
            [(candidates - p) / 2, 3 * local, (candidates - p) / d[:, None], 2 * d.log()[:, None] - 2], 1
        )
        place = scorer.embed_position(relative if config.relative_position else p / 3)
        tokens.append(
            scorer.embed_path(xi) + weights @ encoded + place + scorer.embed_orientation(q.flatten())
        )  # Eq. 16, 17
        cosines.append(cosine)

    fused = torch.stack(tokens, 1)
    for layer in scorer.fuse:
        fused = attend(layer, fused)
    score = scorer.score_head(fused.mean(1))[:, 0] / 4 + sum(cosines) * config.residual_score  # Eq. 18
    offset = spacing / 2 * scorer.offset_head(fused.mean(1)).tanh()
    return (model.log_temperature.exp() * score).softmax(0) @ (candidates + offset)  # Eq. 19
