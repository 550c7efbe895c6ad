"""Evaluation runs as one HTML file that needs no server and no network."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from markupsafe import Markup

from whyrec.dashboard.comparison import side_by_side
from whyrec.dashboard.rendering import STATIC, templates
from whyrec.errors import InputError
from whyrec.evaluation.diff import RunResult
from whyrec.evaluation.run import Manifest, Refusal

_SCRIPTS = ("vendor/echarts-6.1.0/echarts.min.js", "charts.js")


def write_report(results: Sequence[RunResult], path: Path, refused: Sequence[Refusal] = ()) -> None:
    style, *scripts = (Markup((STATIC / name).read_text("utf-8")) for name in ("whyrec.css", *_SCRIPTS))
    manifest = Manifest(runs=[result.run for result in results]).model_dump_json(indent=2).encode()
    page = templates.get_template("report.html").render(
        side_by_side(results, refused),
        style=style,
        scripts=scripts,
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {' '.join(map(_hash, scripts))}",
        manifest=f"data:application/json;base64,{b64encode(manifest).decode()}",
    )
    try:
        path.write_text(page, "utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
