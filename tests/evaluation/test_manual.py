from pathlib import Path

from whyrec.evaluation.contenders import CONTENDERS
from whyrec.evaluation.plan import Study
from whyrec.evaluation.settings import PROTOCOLS
from whyrec.methods.registry import METHODS
from whyrec.metrics.definitions import DEFINITIONS


def test_the_manual_names_every_setting_method_and_metric():
    manual = (Path(__file__).parents[2] / "docs" / "evaluation.md").read_text("utf-8")
    own = {name: settings for name, settings in CONTENDERS.items() if name not in METHODS} | PROTOCOLS
    names = [*own, *DEFINITIONS, *(name for settings in [*own.values(), Study] for name in settings.model_fields)]
    assert [name for name in names if f"`{name}`" not in manual] == []
