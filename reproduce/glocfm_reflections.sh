#!/usr/bin/env bash
# Where GLocFM's one-bounce prior helps: by scorer, receivers and blocked links.
# Trains for 12 minutes, and needs Sionna RT for the training rooms.
# shellcheck source=reproduce/lib.sh
source "$(dirname "$0")/lib.sh"

with_and_without() { # NAME OPTION...
    run python -m glocfm.train --name "$@"
    run python -m glocfm.train --name "$@" --model.no-reflections --tag paths=direct
}

test_rooms=(--preset paper --score receivers={4,2,1})
with_and_without GLocFM "${test_rooms[@]}"
with_and_without "Cosine score alone" "${test_rooms[@]}" --model.no-learned-scoring
with_and_without "Short run" --preset idea --score split=val
with_and_without "Short run, no RF Transformer" --preset idea --score split=val --model.rf-layers 0
# Whether a decision of ours starves the prior: its size and training, or the weight of weak taps in Eq. 15.
cosine=(--preset idea --score split=val --model.no-learned-scoring)
steps=800
[[ -z $QUICK ]] || steps=2
with_and_without "Short run, cosine" "${cosine[@]}"
with_and_without "The same, 4× as wide and 8× as long" "${cosine[@]}" --priors.steps $steps --model.reflection-width 64
for exponent in 0.5 0.25; do
    with_and_without "The same, taps' power to the $exponent" "${cosine[@]}" --model.tap-exponent $exponent
done
report python -m glocfm.figures reflections
