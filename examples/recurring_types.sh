#!/bin/sh
# Which types recur across studies? Each file is one study, with the same names for its taxa:
# such as the stool studies that Muller et al. 2022 curated. Two may use the same sample ids.
#
# sh examples/recurring_types.sh STUDY.tsv...
set -eu
dcolbm fit "$@" --repeated-ids keep --study batch -o recurring
