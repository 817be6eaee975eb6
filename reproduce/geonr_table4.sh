#!/usr/bin/env bash
# GeoNR-PSW Table 4: all methods, on exact and estimated rays. 3 minutes from shipped weights; ChanFormer adds 2 hours.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

CHANFORMER=$(outside chanformer) ||
    echo "Skipping ChanFormer: download github.com/WiSeCom-Lab/ChanFormer, and add --data PATH." >&2
SITE=$(outside rays) || true

compare() { # MODULE PRESET
    on_both_bands python -m "$1" --preset "$2" --score split=val split=test
    on_both_bands python -m "$1" --preset "$2" --impairment estimated --score split=test
    for path in ${CHANFORMER:+"$CHANFORMER"} ${SITE:+"$SITE"}; do
        sweep python -m "$1" --preset "$2" --data "$path" --each impairment=none,estimated --score split=test
    done
}

for preset in mlp gnn cnn knn geometry; do compare baselines.outdoor.train $preset; done
for preset in paper plus; do compare geonr_psw.train $preset; done
on_both_bands python -m geonr_psw.train --preset plus --each impairment=none,estimated --score tracking=on
draw
