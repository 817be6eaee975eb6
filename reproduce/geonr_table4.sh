#!/usr/bin/env bash
# GeoNR-PSW Table 4: all methods, on exact and estimated rays. 3 minutes from shipped weights; ChanFormer adds 2 hours.
# --predictions FILE adds your method; give the --band and --impairment that you exported (60, estimated).
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

((${#ENTRY[@]} == 0)) || queue python -m geonr_psw.eval "${ENTRY[@]}" # a fault in the file shows at once

datasets=()
! path=$(chanformer) || datasets+=("$path")
for layout in rays other; do
    ! path=$(outside $layout) || datasets+=("$path")
done

compare() { # MODULE OPTION...
    on_both_bands python -m "$@" --score split=val split=test
    on_both_bands python -m "$@" --impairment estimated --score split=test
    for path in ${datasets[@]+"${datasets[@]}"}; do
        sweep python -m "$@" --data "$path" --each impairment=none,estimated --score split=test
    done
}

for preset in mlp gnn cnn knn geometry; do compare baselines.outdoor.train --preset $preset; done
for preset in paper plus; do compare geonr_psw.train --preset $preset; done
run python -m geonr_psw.train --preset paper-171-epochs --name "GeoNR-PSW, 171 epochs" --score split=val split=test
run python -m geonr_psw.train --preset sweep --band 2.8 --paper.loss distance \
    --name "GeoNR-PSW, distance loss, 9 epochs" --score split=val split=test
on_both_bands python -m geonr_psw.train --preset plus --each impairment=none,estimated --score tracking=on
draw
