#!/usr/bin/env bash
# The grid behind the outdoor baselines' presets. 18 trainings, 6 minutes on two cores; seconds with --stored.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

budget=(--schedule.steps 2000)
for preset in mlp gnn cnn; do
    sweep python -m baselines.outdoor.train --preset $preset --impairment estimated ${QUICK:-"${budget[@]}"} \
        --each loss=distance,mse --each schedule.learning-rate=0.003,0.01,0.03 --score split=val
done
draw
