#!/bin/sh
# How do the types of the Human Microbiome Compendium (Abdill et al. 2025) vary by world region?
# Nearly every project is from one region, so each project counts once, whatever its size.
#
# sh examples/regions.sh TABLE METADATA     (examples/compendium.py downloads both)
set -eu
dcolbm fit "$1" --metadata "$2" --compare region --study project -o regions
