"""Run benchmarks, each area in a process of its own, and print or write their table."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from dataclasses import asdict
from datetime import date
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import psutil

from tests.benchmarks.harness import THREADS, Row

AREAS = (
    "commands",
    "mining",
    "blend",
    "lists",
    "serving",
    "live",
    "catalogs",
    "importing",
    "storage",
    "stack",
    "ratings",
    "browsing",
)
LIBRARIES = ("numba", "duckdb", "fastapi", "implicit", "similaripy", "sparse_dot_topn", "pyfim", "rusket", "scipy")
PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
ROW_MARK = "row: "


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def line(row):
    target = "" if row.target is None else f"{'≤' if row.at_most else '≥'} {row.target:g}"
    ratio = f"{figure(row.ratio)}x" if row.met else f"**{figure(row.ratio)}x, missed**"
    ours, theirs = (f"{figure(value)} {row.unit}" for value in (row.ours, row.theirs))
    return f"| {row.path} | {row.data} | {ours} | {row.against} | {theirs} | {ratio} | {target} |"


def machine():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text())[1] if info.exists() else platform.processor()
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return (
        f"Measured on {date.today()}: {model}, {os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GB, "
        f"{THREADS} threads for all that can use them. Python {platform.python_version()}, {libraries}."
    )


def write(name, text):
    """Replace what stands between this name's marks on the page."""
    page = PAGE.read_text()
    before, rest = page.split(f"<!-- {name} -->\n")
    PAGE.write_text(f"{before}<!-- {name} -->\n{text}\n{rest[rest.index('<!-- end -->') :]}")


def measured_apart(area, data):
    command = [sys.executable, "-m", "tests.benchmarks", area, "--rows", *(["--data", str(data)] if data else [])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        yield from (Row(**json.loads(text[len(ROW_MARK) :])) for text in child.stdout if text.startswith(ROW_MARK))
    if child.returncode:
        sys.exit(f"The {area} benchmark failed.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(AREAS)}; by default, all")
    parser.add_argument("--data", type=Path, help="a folder of public logs as Parquet; without it, generated data only")
    parser.add_argument("--write", action="store_true", help="write the tables into docs/performance.md")
    parser.add_argument("--rows", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    for area in options.areas or AREAS:
        if options.rows:
            for row in import_module(f"tests.benchmarks.{area}").measure(options.data):
                print(ROW_MARK + json.dumps(asdict(row), default=float), flush=True)
            continue
        lines = ["| path | data | whyrec | against | theirs | ratio | target |", "| --- " * 7 + "|"]
        for row in measured_apart(area, options.data):
            lines.append(line(row))
            print(lines[-1], flush=True)
        if options.write:
            write(area, "\n".join(lines))
            write("machine", machine())


if __name__ == "__main__":
    main()
