#!/usr/bin/env bash
# The spread over three seeds of GLocFM, its best baseline and GLocFM+.
# Trains for 90 minutes, and needs Sionna RT for the training rooms.
# shellcheck source=reproduce/lib.sh
source "$(dirname "$0")/lib.sh"

[[ $REUSE == predictions ]] || REUSE=none # seeds are averaged only if the same code trained them
for seed in 0 1 2; do
    flags=(--seed "$seed" --score receivers=4 receivers=3)
    run python -m baselines.indoor.train --preset locgpt-delay "${flags[@]}"
    run python -m glocfm.train --preset paper "${flags[@]}"
    run python -m glocfm.train --preset plus "${flags[@]}"
done
report python -m glocfm.figures seeds
