#!/usr/bin/env bash
# Runs every script, then writes one report that says how the figures differ from results/.
# Run it again to resume. --list shows each script, what it needs and how long it takes.
# Takes 5 minutes with --stored. Otherwise it trains for about 19 hours on two cores, and needs Sionna RT.
here=$(dirname "$0")
scripts=("$here"/glocfm_*.sh "$here"/geonr_*.sh)
if [[ ${1:-} == --list ]]; then
    for script in "${scripts[@]}"; do
        basename "$script"
        sed -n '2,/^[^#]/s/^# /    /p' "$script" | grep -v '^ *shellcheck'
    done
    exit
fi

flags=("$@")
# shellcheck source=reproduce/lib.sh
source "$here/lib.sh"
for path in ${DATA[@]+"${DATA[@]}"}; do
    [[ $(outside "$(layout_of "$path")") == "$path" ]] || fail "$path: a second dataset of its layout; give one at a time"
done
export PYTHON ALREADY_SET_UP=1 ALL_SCRIPTS=1
[[ $REUSE == predictions || -n $QUICK ]] ||
    echo "This trains for 19 hours or more on two cores, and needs Sionna RT. --stored takes 5 minutes." >&2
failed=()
for script in "${scripts[@]}"; do
    echo "== $(basename "$script")" >&2
    bash "$script" ${flags[@]+"${flags[@]}"} || failed+=("$(basename "$script")")
done
[[ $SHARD != 1/1 ]] || "$PYTHON" -m common.reports.overview --out "$OUT"
((${#failed[@]} == 0)) || fail "these scripts failed: ${failed[*]}"
