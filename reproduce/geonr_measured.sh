#!/usr/bin/env bash
# The geometric solver, kNN and GeoNR-PSW+ on measured 60 GHz rays, cross-validated over places.
# Needs --data with github.com/okaltiok/Robust-snapshot-radio-SLAM, and takes 2 minutes.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

if ! data=$(outside slam); then
    check_flags_were_used
    echo "Skipped: download github.com/okaltiok/Robust-snapshot-radio-SLAM, and pass it as --data."
    exit
fi
"$PYTHON" -m geonr_psw.readers.snapshot_slam --data "$data" --out "$SCRATCH/folds"
for held_out in scattered stretch; do
    for fold in 0 1 2 3 4; do
        flags=(--data "$SCRATCH/folds/$held_out-$fold.csv" --tag "held_out=$held_out,fold=$fold" --score split=test)
        run python -m baselines.outdoor.train --preset geometry "${flags[@]}"
        run python -m baselines.outdoor.train --preset knn "${flags[@]}"
        run python -m geonr_psw.train --preset plus-small "${flags[@]}"
    done
done
report python -m geonr_psw.figures measured
