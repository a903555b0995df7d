"""From a template to a file."""

import os
from typing import Any

import jinja2
import pandas as pd

from semikernel import __version__
from semikernel.io.atomic import atomic_path


def render(path: str | os.PathLike[str], template: str, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "thousands": "{:,.0f}".format}
    page = environment.get_template(template).render(version=__version__, **values)
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _percent(share: float | None) -> str:
    return "–" if pd.isna(share) else f"{share:.0%}"
