#!/usr/bin/env bash
# GLocFM's Table 3: the grid's size, the learned scorer, the reflections, and our departures.
# Trains the last block for 10 minutes, and needs Sionna RT for the training rooms. --retrain takes 90 minutes.
# shellcheck source=reproduce/lib.sh
source "$(dirname "$0")/lib.sh"

paper=(python -m glocfm.train --preset paper --score receivers=4)
run "${paper[@]}"
for grid in 3 6 16; do
    run "${paper[@]}" --model.grid $grid --tag grid=$grid
done
run "${paper[@]}" --model.no-learned-scoring --tag scoring=cosine
run "${paper[@]}" --model.no-reflections --tag paths=direct

# Without its shortlist the model is too slow for the whole schedule.
run python -m glocfm.train --preset paper-ablation --score receivers=4 --tag schedule=short
run python -m glocfm.train --preset as-written-ablation --score receivers=4 --tag schedule=short,departures=none
report python -m glocfm.figures table3
