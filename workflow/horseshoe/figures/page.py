"""The HTML that a study writes: its summary page, and its figures' captions.

The summary is the page to send to a co-author. It has the study's question, its horseshoe, the
verdicts and the methods. The markup is in the `.jinja` files beside this module. Jinja escapes
every value, so a user's text is always shown as text.
"""

from base64 import b64encode
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from horseshoe.analysis.report.methods import methods, sources
from horseshoe.analysis.report.summary import (
    SEED_CAVEATS,
    brief_claims,
    brief_conditions,
    brief_forks,
)
from horseshoe.analysis.tables import Tables, read_tables, study_of
from horseshoe.files import write_text

TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
PAGE_TABLES = ["study", "runs", "claims", "notes", "provenance", "forks", "fork_steps"]


def write_summary(folder: Path) -> None:
    """Writes the summary of the study whose tables and figures are in `folder`.

    `summary.html` is a whole page. `summary-body.html` is the same without a head, and Snakemake's
    report embeds it.
    """
    tables = read_tables(folder, PAGE_TABLES, cached=True)
    contents = _page_contents(tables) | {"horseshoe": _horseshoe(folder / "figures")}
    template = TEMPLATES.get_template("summary.html.jinja")
    write_text(folder / "summary-body.html", template.render(contents, standalone=False))
    write_text(folder / "summary.html", template.render(contents, standalone=True))


def caption_html(caption: str) -> str:
    """Returns a figure's caption as HTML. Snakemake's report would read plain text as markup."""
    return TEMPLATES.get_template("caption.html.jinja").render(caption=caption)


def _page_contents(tables: Tables) -> dict[str, Any]:
    """Returns the template's variables that come from the tables."""
    claims = tables["claims"]
    suggests_seeds = "seeds_needed" in claims and claims.seeds_needed.any()
    return {
        "study": study_of(tables),
        "claims": brief_claims(claims),
        "seed_caveats": SEED_CAVEATS if suggests_seeds else "",
        "warnings": list(tables["notes"].note),
        "conditions": brief_conditions(tables),
        "forks": brief_forks(tables) if "fork_steps" in tables else None,
        "methods": methods(tables),
        "sources": sources(tables),
        "settings": _settings(tables["provenance"]),
    }


def _horseshoe(figures: Path) -> dict[str, str] | None:
    """Returns the horseshoe's image in base 64 and its caption, or None if it was not drawn."""
    picture = figures / "horseshoe.png"
    if not picture.exists():
        return None
    caption = picture.with_suffix(".txt").read_text(encoding="utf-8")
    return {"image": b64encode(picture.read_bytes()).decode(), "caption": caption}


def _settings(provenance: pd.DataFrame) -> pd.DataFrame:
    """Returns each distinct setting once, with the conditions that use it."""
    conditions = provenance.condition.nunique()
    used_by = provenance.groupby(["key", "value"], sort=False).condition.agg(
        lambda names: "all" if len(names) == conditions else ", ".join(names)
    )
    return used_by.reset_index().sort_values("key", kind="stable")
