#!/usr/bin/env bash
# GeoNR-PSW Table 7: depth and adapter placement. 22 trainings, 4 hours on two cores; seconds with --stored.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

layouts=$(printf '%s,' {2,4,6}'*0_0*0_0' {2,4,6}'*0_4*0_4' {2,4,6}'*0_1_4*0_1_4' {2,4,6}'*0_2_4*0_2_4')
on_both_bands python -m geonr_psw.train --preset sweep --each "paper.layout=${layouts%,}" --score split=val
draw
