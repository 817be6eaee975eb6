#!/usr/bin/env bash
# GLocFM's Table 2 on the NeRF² measurements, with the authors' split and a blocked one.
# Needs --data with NeRF², and trains for 15 minutes. WITH_BASELINES=1 adds LocGPT and iArk, and as long again.
# shellcheck source=reproduce/lib_glocfm.sh
source "$(dirname "$0")/lib_glocfm.sh"

data=()
if path=$(outside nerf2); then
    data=(--data "$path")
elif [[ -z $QUICK ]]; then
    echo "Skipped nerf2: download s23 from the link in the README of github.com/XPengZhao/NeRF2, and pass it as --data."
    exit
fi

for dataset in nerf2 nerf2-blocked; do
    options=(${data[@]+"${data[@]}"} --dataset "$dataset" --score split=test)
    for preset in $(with_baselines && echo nerf2-locgpt nerf2-iark) nerf2-nearest; do
        run python -m baselines.indoor.train_nerf2 --preset "$preset" "${options[@]}"
    done
    for labels in 0.25 0.5 0.75; do
        [[ $dataset == nerf2 ]] || break
        run python -m glocfm.nerf2.train --preset paper --labels $labels --tag labels=$labels "${options[@]}"
    done
    run python -m glocfm.nerf2.train --preset paper "${options[@]}"
    run python -m glocfm.nerf2.train --preset plus "${options[@]}"
done
report python -m glocfm.figures table2
