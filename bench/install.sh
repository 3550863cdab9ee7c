#!/usr/bin/env bash
# Installs outside the checkout, from a wheel and from a git URL, and runs the main job.
# bench/install.sh PYTHON...   As root, so that it can mount the installation read-only.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
for python in "$@"; do
    rm -rf venv dist
    "$python" -m venv venv
    venv/bin/pip wheel --quiet --no-deps --wheel-dir dist "$checkout"
    for source in dist/*.whl "git+file://$checkout"; do
        venv/bin/pip uninstall --quiet --yes dcolbm 2> /dev/null
        venv/bin/pip install --quiet "$source"
        rm -rf run home && mkdir run home
        # A read-only mount binds root too.
        unshare --mount bash -ec '
            mount --bind venv venv && mount -o remount,ro,bind venv
            export HOME=$PWD/home PATH=$PWD/venv/bin:$PATH && cd run
            dcolbm simulate -o table.tsv --samples 300
            fit() { dcolbm fit table.tsv --tree table.truth/tree.nwk --restarts 1 "$@"; }
            fit -o first
            NUMBA_DEBUG_CACHE=1 fit -o second > cache.log
            test -s second/report.html && grep -q "data loaded" cache.log
            ! grep -q "data saved" cache.log' > log 2>&1 || { cat log; exit 1; }
        echo "$(venv/bin/python -V), $source: ran read-only, and compiled nothing the second time"
    done
done
