#!/usr/bin/env bash
# One, two and three stations for the streets' 2.8 GHz links. 20 minutes, and needs Sionna RT.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

table="$OUT/data/three-stations.csv"
traced "$table" "$PYTHON" -m geonr_psw.simulate.more_stations --out "$table" $QUICK
[[ -e $table ]] || table=site # the name under which its predictions are stored
run python -m geonr_psw.train --preset plus-short --data "$table" --stations A B C --impairment estimated \
    --score stations={1,2,3}{,",tracking=on"}
report python -m geonr_psw.figures stations
