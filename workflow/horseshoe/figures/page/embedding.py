"""Packs pictures, data and the plotting library as base 64, to go inside one HTML file.

Base 64 has no character that HTML reads as markup, so no text in the data can end its element.
"""

import gzip
import json
from base64 import b64encode
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image

from horseshoe.cache import cache_folder
from horseshoe.files import write_text


def picture(figures: Path, name: str) -> dict[str, Any] | None:
    """Returns a figure's image and caption, or None if it was not drawn."""
    path, packed = figures / f"{name}.png", BytesIO()
    if not path.exists():
        return None
    with Image.open(path) as image:  # With a palette, the file is a third of the size.
        image.convert("RGB").quantize(method=Image.Quantize.FASTOCTREE).save(packed, "png")
        inches = image.width / image.info.get("dpi", [200])[0]
    caption = path.with_suffix(".txt").read_text(encoding="utf-8")
    encoded = b64encode(packed.getvalue()).decode()
    return {"name": name, "image": encoded, "inches": round(inches, 1), "caption": caption}


def packed_json(value: Any) -> str:
    return _packed(json.dumps(value, separators=(",", ":"), allow_nan=False))


def packed_library() -> str:
    """Returns Vega-Embed with all that it needs. Bundling takes seconds, so it is cached."""
    kept = cache_folder() / f"vega-{version('vl-convert-python')}.txt"
    if not kept.exists():
        from vl_convert import javascript_bundle

        write_text(kept, _packed(javascript_bundle("window.vegaEmbed = vegaEmbed;")))
    return kept.read_text()


def _packed(text: str) -> str:
    # Without a time, the same study always gives the same page.
    return b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
