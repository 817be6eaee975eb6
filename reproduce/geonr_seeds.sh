#!/usr/bin/env bash
# The spread over three seeds of the GNN and GeoNR-PSW+. Trains for 25 minutes; ChanFormer adds 10.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

[[ $REUSE == predictions ]] || REUSE=none # seeds are averaged only if the same code trained them
data=$(chanformer) || data=""
for seed in 0 1 2; do
    run python -m baselines.outdoor.train --preset gnn --seed $seed --band 2.8 --score split=test
    estimated=(--seed "$seed" --impairment estimated --score split=test)
    on_both_bands python -m baselines.outdoor.train --preset gnn "${estimated[@]}"
    on_both_bands python -m geonr_psw.train --preset plus "${estimated[@]}" tracking=on
    [[ -z $data ]] || run python -m geonr_psw.train --preset plus --data "$data" "${estimated[@]}"
done
draw
