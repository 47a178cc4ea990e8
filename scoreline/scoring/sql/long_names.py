"""PostgreSQL keeps the first 63 bytes of a name, so two long names can become one."""

import hashlib
from collections import Counter
from collections.abc import Iterable

from scoreline.features.sql.dialects import Dialect

POSTGRES_BYTES = 63
_HASH_DIGITS = 8


def as_kept(name: str, dialect: Dialect) -> str:
    """The name that the database takes `name` for."""
    return _cut(name, POSTGRES_BYTES) if dialect == "postgres" else name


def shortened(names: Iterable[str], dialect: Dialect) -> dict[str, str]:
    """A name that fits, for each of `names` that the database would mistake for another."""
    kept = {name: as_kept(name, dialect) for name in names}
    uses = Counter(kept.values())
    return {name: _marked(name) for name, cut in kept.items() if cut != name and uses[cut] > 1}


def _marked(name: str) -> str:
    mark = hashlib.sha256(name.encode()).hexdigest()[:_HASH_DIGITS]
    return f"{_cut(name, POSTGRES_BYTES - _HASH_DIGITS - 1)}_{mark}"


def _cut(name: str, size: int) -> str:
    """Never through a letter."""
    return name.encode()[:size].decode(errors="ignore")
