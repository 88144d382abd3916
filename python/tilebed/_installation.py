"""Where the package's command and NVIDIA's libraries are."""

import contextlib
import ctypes
import importlib.util
import os
from pathlib import Path

from tilebed import _native

_BUILT = Path(_native.__file__).parent  # an editable install has its sources elsewhere
COMMAND = _BUILT / "bin" / "tilebed"


def _library_folders() -> list[Path]:
    """Those of NVIDIA's packages, which may be in another site folder than ours."""
    spec = importlib.util.find_spec("nvidia")
    roots = spec.submodule_search_locations if spec else None
    folders = [Path(root, part, "lib") for root in roots or [] for part in ("cu13", "cuda_nvrtc", "curand")]
    return [folder for folder in folders if folder.is_dir()]


def locate_nvrtc() -> None:
    """The extension finds NVIDIA's packages by itself only where they lie beside ours."""
    folders = _library_folders()
    if not any(folder.is_relative_to(_BUILT.parent) for folder in folders):
        found = [str(path) for folder in folders for path in folder.glob("libnvrtc.so.1[23]")]
        if found:
            os.environ.setdefault("TILEBED_NVRTC", ":".join(found))


def load_library(name: str) -> None:
    """Loads a library from NVIDIA's packages, so that the loader then finds it by name. One that the process
    has already stands, and so does the loader's own search where no package has it."""
    with contextlib.suppress(OSError):
        ctypes.CDLL(name, os.RTLD_NOLOAD)
        return
    for folder in _library_folders():
        if (folder / name).exists():
            ctypes.CDLL(str(folder / name))
            return


def command_environment() -> dict[str, str]:
    folders = [os.environ.get("LD_LIBRARY_PATH", ""), *map(str, _library_folders())]
    return {**os.environ, "LD_LIBRARY_PATH": ":".join(filter(None, folders))}
