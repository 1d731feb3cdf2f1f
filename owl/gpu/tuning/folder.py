"""Where owl keeps what it has measured on this computer. This needs no OpenCL."""

import os
from pathlib import Path

from platformdirs import user_cache_path

FOLDER_VARIABLE = "OWL_TUNING_DIR"


def tuning_folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or user_cache_path("owl", appauthor=False) / "tuning")
