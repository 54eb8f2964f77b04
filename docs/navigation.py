"""A hook of MkDocs. The site's navigation has the pages of the README's table, under its titles and in its order."""

import re
from pathlib import Path
from typing import Any

README = Path(__file__).resolve().parent.parent / "README.md"


def listed_pages() -> dict[str, str]:
    """The title of each, by its path in the site. One that follows a comma gets a capital."""
    first_cells = re.findall(r"^\|([^|]*)", README.read_text(encoding="utf-8"), re.MULTILINE)
    links = re.findall(r"(, )?\[([^]]+)\]\(([\w/]+)\.(?:md|py)\)", "".join(first_cells))
    return {f"{path}.md": title[0].upper() + title[1:] if comma else title for comma, title, path in links}


def on_config(config: Any) -> None:
    sections: dict[str, list[dict[str, str]]] = {}
    for path, title in listed_pages().items():
        if Path(config["docs_dir"], path).exists():  # a build of some vignettes may lack the others
            sections.setdefault("Examples" if path.startswith("vignettes/") else "Manual", []).append({title: path})
    config["nav"] = [
        {"Home": "README.md"},
        *({name: pages} for name, pages in sections.items()),
        {"Reference": [{"API reference": "reference.md"}]},
    ]
