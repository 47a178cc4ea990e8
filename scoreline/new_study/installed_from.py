"""Where this scoreline was installed from, as a line of requirements.txt.

Never its bare name: on a package index, that may be somebody else's package.
"""

import json
import re
from importlib import metadata
from pathlib import Path
from typing import Any

from scoreline.core.versions import package_versions
from scoreline.studies.template import template_root

REQUIREMENTS = Path("requirements.txt")
_HEADING = "# The scoreline that runs this study. Install it with: pip install -r requirements.txt"
_UNKNOWN = "# scoreline @ ADDRESS    <- put the address of its wheel or git repository here"
_PINS = "# Other versions of these can give other figures."
_LINE = re.compile(r"^(# )?scoreline(\[[\w,]*\])? *@.*$", re.MULTILINE)


def requirements_text(old: str | None = None) -> str:
    """`old` with scoreline's line and the numeric packages' pins renewed. Other lines stay."""
    address = installed_from()
    if old is None:
        old = f"{_HEADING}\n{_UNKNOWN}\n"
    if address:
        old = _LINE.sub(lambda line: f"scoreline{line[2] or ''} @ {address}", old, count=1)
    pins = {name: found for name, found in package_versions().items() if found}
    del pins["scoreline"]
    pinned = re.compile(rf"({'|'.join(pins)})(?![\w.-])", re.I)
    kept = [line for line in old.splitlines() if line != _PINS and not pinned.match(line)]
    return "\n".join([*kept, _PINS, *(f"{name}=={found}" for name, found in pins.items()), ""])


def installed_from() -> str | None:
    try:
        record = metadata.distribution("scoreline").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        record = None
    if record:
        return address_of(json.loads(record))
    is_checkout = (template_root() / "pyproject.toml").is_file()
    return template_root().resolve().as_uri() if is_checkout else None


def address_of(record: dict[str, Any]) -> str:
    """From the direct_url.json that an installer leaves (PEP 610)."""
    address = record["url"]
    if control := record.get("vcs_info"):
        address = f"{control['vcs']}+{address}@{control['commit_id']}"
    if folder := record.get("subdirectory"):
        address += f"#subdirectory={folder}"
    return address
