"""Run in a fresh process of any version: `python report_seconds.py RESULT FOLDER`.

Prints what the report adds to saving that result, with the imports that it alone needs.
"""

import importlib
import sys
import time

import dcolbm


def seconds(step, *arguments, **options):
    start = time.perf_counter()
    step(*arguments, **options)
    return time.perf_counter() - start


if __name__ == "__main__":
    importing = 0  # 0.1.0 imports them as it saves.
    if "write_report" in dir(dcolbm):
        for name in ("results.stored", "analysis.compare", "analysis.dynamics"):
            importlib.import_module(f"dcolbm.{name}")
        importing = seconds(importlib.import_module, "dcolbm.report.page")
    model = dcolbm.load(sys.argv[1])
    _, plain, whole = (
        seconds(model.save, sys.argv[2], overwrite=True, report=each)
        for each in (False, False, True)
    )
    print(importing + whole - plain)
