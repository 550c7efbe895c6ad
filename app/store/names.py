"""The names of datasets and models. They travel in paths, so they are plain."""

import re
from typing import Annotated

from pydantic import StringConstraints

from whyrec.errors import InputError

DEFAULT = "default"
_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"

Name = Annotated[str, StringConstraints(pattern=_PATTERN)]


def check_name(name: str) -> str:
    if not re.fullmatch(_PATTERN, name):
        raise InputError(
            f"{name!r} is not a name: use up to 64 letters, digits, '_', '.' and '-', a letter or digit first."
        )
    return name
