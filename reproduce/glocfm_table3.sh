#!/usr/bin/env bash
# GLocFM's Table 3: the grid's size, the learned scorer, the reflections, and our departures.
# Trains the last block for 15 minutes, and needs Sionna RT for the training rooms. --retrain takes 2 hours.
# shellcheck source=reproduce/lib.sh
source "$(dirname "$0")/lib.sh"

paper=(python -m glocfm.train --preset paper --score receivers=4)
run "${paper[@]}"
for grid in 3 6 16; do
    run "${paper[@]}" --model.grid $grid --tag grid=$grid
done
run "${paper[@]}" --model.no-learned-scoring --tag scoring=cosine
run "${paper[@]}" --model.no-reflections --tag paths=direct
run python -m glocfm.train --preset as-written --score receivers=4

short=(python -m glocfm.train --preset paper-ablation --score receivers=4)
run "${short[@]}" --tag schedule=short
for departure in profile-pooling relative-position residual-score; do
    run "${short[@]}" "--model.no-$departure" --tag "schedule=short,without=$departure"
done
run "${short[@]}" --model.shortlist 0 --model.gradient-candidates 24 --tag schedule=short,without=shortlist
report python -m glocfm.figures table3
