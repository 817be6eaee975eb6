from dataclasses import replace

import numpy as np
import pytest
import torch

from glocfm.checkpoints import open_checkpoint
from glocfm.config import PaperConfig, PlusConfig
from glocfm.dataset.channels import Subcarriers
from glocfm.dataset.rooms import keep_receivers, observe
from glocfm.model.network import GLocFM
from glocfm.model.scene_encoder import VOXELS, OpacityField
from glocfm.plus.network import GLocFMPlus
from glocfm.plus.training import refinement_loss, verdict_loss
from tests.indoor.plain_glocfm import locate_one

CPU = torch.device("cpu")
SMALL = PaperConfig(grid=5, grid_heights=3, scene_points=48, shortlist=0)
AS_WRITTEN = replace(SMALL, profile_pooling=False, relative_position=False, residual_score=False)


def batch_for(model, room, count=3, device=CPU):
    return observe(room, model.basis(room.scene.radio, device), np.random.default_rng(0), np.arange(count))


def stirred(config):
    """A model whose corrections, which start near zero, matter."""
    torch.manual_seed(0)
    model = GLocFM(config)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model


def assert_same_as_plain(model, room, count):
    batch = observe(room, Subcarriers(room.scene.radio, CPU), np.random.default_rng(0), np.arange(count))
    fast = model(
        model.prepare(batch.scene), model.basis(room.scene.radio, CPU).project(batch.channels)
    ).position
    plain = torch.stack([locate_one(model, batch.scene, csi) for csi in batch.channels])
    torch.testing.assert_close(fast, plain, atol=5e-4, rtol=0)
    assert (fast[0] - fast[1]).norm() > 0.01


@pytest.mark.parametrize(
    ("config", "radio"),
    [(SMALL, {}), (AS_WRITTEN, {}), (SMALL, {"rows": 2, "cols": 3, "bandwidth_hz": 20e6})],
)
def test_fast_path_equals_the_plain_equations(room, config, radio):
    assert_same_as_plain(stirred(config), room.with_radio(**radio), 3)


def test_shipped_weights_equal_the_plain_equations_without_pruning(room):
    model = open_checkpoint("paper").load_model("cpu")
    model.config = replace(model.config, shortlist=0)
    assert_same_as_plain(model, room, 2)


@pytest.mark.parametrize("config", [SMALL, AS_WRITTEN])
def test_the_sampled_gradient_averages_to_the_true_one(room, config):
    model = stirred(config)
    batch = batch_for(model, room)
    prepared = model.prepare(batch.scene)

    def gradient(candidates):
        model.scorer.config = replace(config, gradient_candidates=candidates)
        loss = (model(prepared, batch.channels).position - batch.positions).square().mean()
        parts = torch.autograd.grad(loss, list(model.parameters()), retain_graph=True, allow_unused=True)
        return torch.cat([part.flatten() for part in parts if part is not None])

    true, draws = gradient(0), torch.stack([gradient(8) for _ in range(40)])
    assert (draws.mean(0) - true).norm() < 0.3 * (draws - true).norm(dim=1).mean()  # the root of 1/40 is 0.16


@pytest.mark.parametrize("config", [replace(SMALL, shortlist=24), AS_WRITTEN])
def test_every_learned_part_gets_a_gradient_from_eq_20(room, config):
    model = GLocFM(config)
    batch = batch_for(model, room)
    (model(model.prepare(batch.scene), batch.channels).position - batch.positions).square().sum().backward()
    dead = {name for name, value in model.named_parameters() if value.grad is None or not value.grad.any()}
    assert dead <= {"scorer.score_head.2.bias"}  # a softmax ignores a shift of all scores


def test_every_learned_part_of_plus_gets_a_gradient(room):
    model = GLocFMPlus(PlusConfig())
    batch = batch_for(model, room, 32)
    found = model.explore(model.prepare(batch.scene), batch.channels)
    (
        refinement_loss(found, batch.positions) + verdict_loss(model, *found.outcome, batch.positions)
    ).backward()
    assert all(value.grad is not None and value.grad.any() for value in model.parameters())


@pytest.mark.parametrize(("receivers", "rows", "cols", "mhz"), [(1, 1, 3, 20), (2, 8, 8, 160), (3, 2, 2, 40)])
def test_one_model_takes_any_receivers_array_and_band(room, receivers, rows, cols, mhz):
    model = GLocFM(SMALL)
    room = room.with_radio(rows=rows, cols=cols, bandwidth_hz=mhz * 1e6)
    batch = keep_receivers(batch_for(model, room), np.arange(receivers))
    position = model(model.prepare(batch.scene), batch.channels).position.detach().numpy()
    assert ((position > batch.scene.bounds[0]) & (position < batch.scene.bounds[1])).all()


def test_uniform_opacity_attenuates_with_length():
    field, bounds = OpacityField(4), torch.tensor([[0.0, 0, 0], [5, 5, 3]])
    log_visibility = field.log_visibility(
        torch.full(VOXELS, 0.7), bounds, torch.ones(1, 3), torch.tensor([[4.0, 5, 1]])
    )
    assert log_visibility.item() == pytest.approx(-np.log(2) * 0.7 * 5)


@pytest.mark.parametrize("name", ["paper", "plus"])
def test_receiver_order_and_carrier_phase_do_not_matter(room, name):
    model = open_checkpoint(name).load_model("cpu")
    batch = batch_for(model, room, 8)
    other = keep_receivers(batch, np.array([2, 0, 3, 1]))
    turned = other.channels * torch.exp(1j * torch.arange(4.0))[:, None, None]
    expected = model(model.prepare(batch.scene), batch.channels).position
    torch.testing.assert_close(
        model(model.prepare(other.scene), turned).position, expected, atol=2e-3, rtol=0
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("name", ["paper", "plus"])
def test_cuda_agrees_with_the_cpu(room, name):
    positions = []
    for device in (CPU, torch.device("cuda", 0)):
        model = open_checkpoint(name).load_model(device.type)
        batch = batch_for(model, room, 32, device)
        positions.append(model(model.prepare(batch.scene), batch.channels).position.cpu())
    assert (positions[0] - positions[1]).norm(dim=1).median() < 1e-3
