"""Take the light install's metadata from the whole product's, so that it is written once."""

import runpy
import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


class LightMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        root = Path(self.root).parent
        whole = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        version = runpy.run_path(str(root / "scoreline/core/release.py"))["VERSION"]
        metadata.update({key: whole[key] for key in ("license", "requires-python", "scripts")})
        metadata["version"] = f"{version}+light"
        metadata["dependencies"] = [
            one
            for one in whole["dependencies"]
            if Requirement(one).name not in self.config["left-out"]
        ]
