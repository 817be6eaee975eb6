#!/usr/bin/env bash
# The place to start: the same as glocfm_table1.sh.
exec bash "$(dirname "$0")/glocfm_table1.sh" "$@"
