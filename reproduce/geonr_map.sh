#!/usr/bin/env bash
# Training from a rough map of the streets, with no labels, a few and all. 25 minutes, and needs Sionna RT.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

map="$OUT/data/rough-streets.csv"
trace() {
    "$PYTHON" -m geonr_psw.simulate.rough_copy --out "$SCRATCH/city"
    "$PYTHON" -m geonr_psw.generate --scene "$SCRATCH/city/city.xml" --stations "$SCRATCH/city/stations.yaml" \
        --out "$map" ${QUICK:+--links 100 --launched-rays 3000 --max-depth 1}
}
traced "$map" trace

flags=(--map "$map" --impairment estimated)
for labels in 0 0.01 0.05 1; do
    for preset in gnn knn; do
        run python -m baselines.outdoor.train --preset $preset "${flags[@]}" --band 2.8 --labels $labels --score split=test
    done
    run python -m geonr_psw.train --preset plus-short "${flags[@]}" --band 2.8 --labels $labels --score split=test tracking=on
done
run python -m geonr_psw.train --preset plus-short "${flags[@]}" --band 60 --score band=2.8
run python -m geonr_psw.train --preset plus --impairment estimated --band 60 --score band=2.8 band=60
run python -m baselines.outdoor.train --preset gnn --impairment estimated --band 2.8 --score split=test
report python -m geonr_psw.figures map
