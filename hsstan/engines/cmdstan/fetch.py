"""Install CmdStan and a compiler from conda-forge. Runs as a child process, so that Ctrl-C can stop it.

Usage: ``python fetch.py SPEC CHANNEL PREFIX``. Prints ``size BYTES`` once, then ``got BYTES`` as they arrive.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler
from rattler.install import InstallerReporter

# Written into the installed files in place of the real prefix. The folder can then be renamed, and
# its path may hold spaces. Builds pass the real library paths themselves.
_PLACEHOLDER = "/nonexistent/hsstan"


class _Reporter(InstallerReporter):
    def __init__(self) -> None:
        self._received: list[int] = []

    def on_download_start(self, cache_entry: int) -> int:
        self._received.append(0)
        return len(self._received) - 1

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        os.write(1, f"got {progress - self._received[download_idx]}\n".encode())
        self._received[download_idx] = progress


async def _install(spec: str, channel: str, prefix: Path) -> None:
    downloads = prefix.with_name("downloads")
    gateway = rattler.Gateway(cache_dir=downloads)
    packages = await rattler.solve([channel], [spec], gateway, virtual_packages=rattler.VirtualPackage.detect())
    print("size", sum(package.size or 0 for package in packages), flush=True)
    reporter = _Reporter()  # type: ignore[abstract]  # the other callbacks are optional
    await rattler.install(
        packages, prefix, downloads, show_progress=False, reporter=reporter, alternative_target_prefix=_PLACEHOLDER
    )


if __name__ == "__main__":
    try:
        asyncio.run(_install(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
    except Exception as error:
        sys.exit(str(error))
