"""Build the manual, the API reference and every vignette into ``build/site``.

Usage: ``python docs/build.py [NAME ...]``. With names, only those vignettes are run, and the rest stay as last built.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import hsstan

ROOT = Path(__file__).resolve().parent.parent
PAGES = ROOT / "build" / "pages"


def reference() -> str:
    modules = (hsstan, hsstan.datasets, hsstan.deep, hsstan.sklearn)
    names = [
        f"{module.__name__}.{name}" for module in modules for name in module.__all__ if callable(getattr(module, name))
    ]
    return "\n\n".join(["# API reference", *(f"::: {name}" for name in sorted(names, key=str.casefold))]) + "\n"


def write_manual() -> None:
    """Every page but the vignettes, with its links to those pointing at their pages."""
    sources = shutil.ignore_patterns("*.py", "*.yml", "__pycache__")
    shutil.copytree(ROOT / "docs", PAGES / "docs", ignore=sources, dirs_exist_ok=True)
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("data/*.md")):
        text = re.sub(r"(\]\([./]*vignettes/\w+)\.py", r"\1.md", page.read_text(encoding="utf-8"))
        (copy := PAGES / page.relative_to(ROOT)).parent.mkdir(exist_ok=True)
        copy.write_text(text, encoding="utf-8")
    (PAGES / "reference.md").write_text(reference(), encoding="utf-8")


if __name__ == "__main__":
    subprocess.run([sys.executable, ROOT / "vignettes" / "render.py", PAGES / "vignettes", *sys.argv[1:]], check=True)
    write_manual()
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--config-file", ROOT / "docs" / "mkdocs.yml"], check=True)
