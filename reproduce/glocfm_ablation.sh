#!/usr/bin/env bash
# What each of GLocFM+'s additions buys, on the validation rooms.
# Trains for 20 minutes, and needs Sionna RT for the training rooms.
# shellcheck source=reproduce/lib.sh
source "$(dirname "$0")/lib.sh"

plus=(python -m glocfm.train --preset plus-ablation --score "split=val,receivers="{4,3})
run "${plus[@]}"
run "${plus[@]}" --refiner.steps 0 --tag training=none
run "${plus[@]}" --plus.reflection-order 0 --tag reflections=0
run "${plus[@]}" --plus.reflection-order 1 --tag reflections=1
run "${plus[@]}" --plus.no-shadows --tag shadows=off
run "${plus[@]}" --plus.no-diffuse-model --tag noise=white
run "${plus[@]}" --plus.starts 1 --tag starts=1
run "${plus[@]}" --plus.steps 1 --tag steps=1
run "${plus[@]}" --plus.steps 2 --tag steps=2
report python -m glocfm.figures ablation
