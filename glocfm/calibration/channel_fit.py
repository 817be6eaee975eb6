"""GLocFM+'s fit of the whole channel at its own fixes, with the receivers' parameters set free as well.

The model and the symbols are those of `glocfm/plus/fitting.py`. A receiver's parameters are its move (3), its
turn (3), and each antenna's phase (A) and log amplitude (A). Reflections tie them to the map.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from glocfm.calibration.bundle import Linearised
from glocfm.calibration.directions import geometry_jacobian
from glocfm.dataset.channels import squared_magnitude
from glocfm.dataset.scene import Scene, as_tensor
from glocfm.plus.band import Band
from glocfm.plus.equaliser import equalised, missing_terms
from glocfm.plus.fitting import Atoms, fit_links, to_real_array
from glocfm.plus.network import GLocFMPlus, PreparedSearch, fitted_channels

LINK_SLACK_M = 0.01  # how far a link may see its transmitter from where the others do
CLOCK_SLACK_M = 2.0
VALUES_AT_ONCE = 2**20  # of the Jacobians, so that they stay in the cache


@dataclass(frozen=True)
class ChannelFit:
    band: Band
    position: Tensor  # (S, 3)
    radius90: Tensor  # (S,)
    frames: Tensor  # (S, R, K, 3, 3)
    atoms: Atoms
    log_prior: Tensor  # (S, R, K)
    log_noise: Tensor  # (S, R, modes)
    trust: Tensor  # (S, R, K)
    explained: Tensor  # (S, R): the share of a link's power that its paths account for
    clock_m: Tensor  # (S, R)
    filters: Tensor  # (S, R, TERMS)


@torch.no_grad()
def fit_channels(
    model: GLocFMPlus, prepared: PreparedSearch, channels: Tensor, *height: Tensor
) -> ChannelFit:
    """Locate the channels (S, R, A, bins), and fit each at its fix."""
    band, found = prepared.search.band, model.explore(prepared, channels, *height)
    verdict = model.weigh(*found.outcome)
    starts = found.tried.flatten().cumsum(0).view_as(found.tried) - 1
    chosen = starts.gather(1, verdict.log_probability.argmax(1, keepdim=True))[:, 0]
    paths, channels = found.paths[chosen], fitted_channels(channels, prepared.setup.antennas)
    state, expected = model.refiner.expect(found.state[chosen], prepared.setup, channels, paths, bool(height))
    atoms, _, log_noise, _ = expected
    links = fit_links(*expected)
    observed, residual, total = (
        squared_magnitude(values).sum((-1, -2))
        for values in (atoms.observed, links.residual, equalised(band, channels, state.filters))
    )
    filters = state.filters + missing_terms(band, atoms, links, log_noise)
    explained, radius90 = (observed - residual) / total, model.radius90(verdict)
    return ChannelFit(
        band, verdict.position, radius90, paths.frames, *expected, explained, state.clock_m, filters
    )


def linearise(fit: ChannelFit, scene: Scene) -> Linearised:
    """In each sample's position and each receiver's parameters. The paths' gains and the clocks are left free."""
    _, receivers, antennas, modes = fit.atoms.observed.shape
    rows = torch.arange(len(fit.position)).split(max(1, VALUES_AT_ONCE // (receivers * antennas**2 * modes)))
    system = torch.cat([normal_equations(fit, scene, part) for part in rows]).double()
    # Marginalise the clock, which comes first, and a small move that is the link's own.
    slack = torch.tensor([CLOCK_SLACK_M, *[LINK_SLACK_M] * 3]).to(system) ** -2
    system = system - system[..., :4] @ torch.linalg.solve(
        system[..., :4, :4] + slack.diag(), system[..., :4, :]
    )
    return Linearised(system[..., 1:-1, 1:-1], system[..., 1:-1, -1])


def normal_equations(fit: ChannelFit, scene: Scene, rows: Tensor) -> Tensor:
    """[[H, b], [bᵀ, ·]] for each link, in the clock, the position and the receiver's parameters."""
    atoms, device = fit.atoms, fit.position.device
    direction, whiten = atoms.direction[rows], (-fit.log_noise[rows] / 2).exp()[:, :, None]
    scale = (fit.log_prior[rows] / 2).exp()[..., None] * whiten
    layout, response = scene.antennas(device), atoms.response[rows] * scale  # (S, R, K, modes)
    array = layout.steering(direction) * atoms.in_use[rows][:, :, None]  # (S, R, K, A)
    on_antennas = to_real_array(atoms.observed[rows].conj().resolve_conj(), layout).conj()
    observed = on_antennas * whiten
    count, antennas = array.shape[-2:]

    paths = (array[..., None] * response[..., None, :]).flatten(-2)  # Aᵀ, (S, R, K, A × modes)
    inverse = torch.linalg.inv(paths.conj() @ paths.mT + torch.eye(count, device=device))
    gains = inverse @ (paths.conj() @ observed.flatten(-2)[..., None])  # (S, R, K, 1)
    residual = observed - array.mT @ (gains * response)

    trusted = gains * fit.trust[rows][..., None]
    offset = direction * atoms.length[rows][..., None]
    geometry = F.pad(geometry_jacobian(offset, fit.frames[rows], as_tensor(scene.rotations, device)), (1, 0))
    geometry[..., 2, 0] = 1  # the clock adds to every length
    phase_slopes = F.pad(2j * torch.pi * layout.positions.mT, (0, 0, 0, 1), value=1)[:, None]
    over_antennas = (array[..., None, :] * phase_slopes).flatten(2, 3)  # (S, R, 3K, A)
    over_modes = (
        torch.stack([response, response, atoms.response_slope[rows] * scale], -2) * trusted[..., None]
    )
    factors = (
        (geometry[..., None] * over_modes[..., None, :]).flatten(2, 3).flatten(-2)
    )  # (S, R, 3K, 10 × modes)
    by_geometry = (over_antennas.mT @ factors).unflatten(-1, (geometry.shape[-1], -1)).transpose(2, 3)
    by_amplitude = (
        torch.eye(antennas, device=device)[..., None] * (array.mT @ (trusted * response))[:, :, None]
    )

    columns = torch.cat([by_geometry, 1j * by_amplitude, by_amplitude, residual[:, :, None]], 2).flatten(-2)
    absorbed = paths.conj() @ columns.mT
    absorbed[..., -1] = 0  # the residual is at the gains' optimum already
    real = torch.view_as_real(columns).flatten(-2)
    return 2 * (real @ real.mT - (absorbed.mH @ inverse @ absorbed).real)
