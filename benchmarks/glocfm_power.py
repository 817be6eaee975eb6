"""How much a room's model can add to received power alone: `python -m benchmarks.glocfm_power`."""

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from baselines.indoor.config import PRETRAINED
from baselines.indoor.log_distance import LogDistance
from baselines.indoor.power import SPREAD_DB, UNIT_DB, level_of
from baselines.indoor.wigatr import WiGATr
from benchmarks.tables import Output, write_table
from common import runs
from common.cli import parse
from common.training.weights import load_weights
from glocfm.config import DataOptions
from glocfm.dataset.rooms import Batch, observe
from glocfm.dataset.splits import Splits

REACHES_M, NOISE_SHARES = (0.5, 1.0, 2.0), (0.1, 0.3, 1.0)
ABOUT = (
    "Mean error in metres on the validation rooms, with four receivers. The oracle is given what Wi-GATr must "
    "infer from the mesh: the true powers at the room's other 127 labelled places, from which a Gaussian process "
    "corrects Log-distance's map. Its reach and noise are the best of nine on these same rooms. "
    "It is a yardstick and not a bound: a denser survey would do better."
)


def oracle(model: LogDistance, batch: Batch, reach_m: float, noise_share: float) -> Tensor:
    """(S, 3), each from a map that leaves the sample's own label out."""
    power_map, levels, places = model.prepare(batch.scene), level_of(batch.channels), batch.positions
    residual = levels - model.predict_levels(places, model.describe(batch.scene), levels.shape[1])
    among, across = ((-torch.cdist(points, places) / reach_m).exp() for points in (places, power_map.points))
    inverse = torch.linalg.inv(among + noise_share * torch.eye(len(places)))
    weights, own_share = inverse @ residual, (across @ inverse / inverse.diag()).T  # (S, R), (S, M)
    maps = power_map.levels + across @ weights - own_share[..., None] * weights[:, None]  # (S, M, R)
    misfit_db = UNIT_DB * (levels[:, None] - maps).abs().sum(-1)
    return (-misfit_db / SPREAD_DB).softmax(1) @ power_map.points


@torch.no_grad()
def main(options: Output) -> None:
    fit, gatr = (
        kind(runs.read_record(PRETRAINED / name)["config"]["width"]).eval()
        for kind, name in ((LogDistance, "log-distance"), (WiGATr, "wigatr"))
    )
    load_weights(fit, PRETRAINED / "log-distance")
    load_weights(gatr, PRETRAINED / "wigatr")
    rooms = Splits(DataOptions())["val"]
    batches = [observe(room, fit.basis(room.scene.radio, fit.device), room.scoring_rng()) for room in rooms]

    def error(locate) -> float:
        return np.mean([(locate(batch) - batch.positions).norm(dim=1).mean() for batch in batches])

    errors = {
        model.name: error(lambda b, m=model: m(m.prepare(b.scene), b.channels).position)
        for model in (fit, gatr)
    }
    settings = tqdm([(reach, share) for reach in REACHES_M for share in NOISE_SHARES], "oracle")
    errors["Oracle"] = min(error(lambda b, s=setting: oracle(fit, b, *s)) for setting in settings)
    rows = [[name, f"{value:.3f}", f"{value / errors[fit.name] - 1:+.1%}"] for name, value in errors.items()]
    write_table(
        options.out / "glocfm_power.md", ABOUT, [["Method", "Mean error", "Against Log-distance"], *rows]
    )


if __name__ == "__main__":
    main(parse(Output))
