"""A source's address: what kind it is, whether it holds a secret, and how to show it."""

import re
from typing import Any
from urllib.parse import parse_qsl

_URL = re.compile(r"([a-z][a-z0-9+_.-]+)://(.*)", re.I | re.S)
# SQLAlchemy's own dialects, and others in wide use. Any `name+driver://` is a database too.
_DATABASES = {
    *("postgresql", "postgres", "sqlite", "duckdb", "mysql", "mariadb", "mssql", "oracle"),
    *("snowflake", "bigquery", "redshift", "databricks", "trino", "clickhouse", "teradatasql"),
}
# A colon before the last @ starts a password, unless it starts the port of a host.
_PASSWORD = re.compile(r"[^/?#:\[]*:(?!\d+[/?#]).*@", re.S)
_SECRET_NAME = re.compile(r"token|secret|passw|pwd|auth(?!or)|credential|signature|key$|^sig$")
# A long run of letters and digits is a key, whatever its parameter is called.
_RANDOM = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}|(pwd|password)=", re.I)


def scheme(address: str) -> str:
    """In small letters; empty for a path on this machine."""
    return found[1].lower() if (found := _URL.match(address)) else ""


def is_web(address: str) -> bool:
    return scheme(address) in ("http", "https")


def is_database(address: str) -> bool:
    return scheme(address) in _DATABASES or "+" in scheme(address)


def holds_secret(address: str) -> bool:
    """Whether a URL has a password or a token. On the web, a user's name alone is a token."""
    if not (found := _URL.match(address)):
        return False
    if _PASSWORD.match(found[2]) or (is_web(address) and re.match(r"[^/?#]*@", found[2])):
        return True
    query = re.sub(r"^[^?#]*.?", "", found[2]).replace("#", "&")
    return any(is_secret(*option) for option in parse_qsl(query, keep_blank_values=True))


def is_secret(name: str, value: str) -> bool:
    """Whether one option in a URL's query is a password, a token or a key."""
    return bool(_SECRET_NAME.search(name.lower()) or _RANDOM.search(f"{name} {value}"))


def shown(address: str) -> str:
    """An address without a URL's user, password and query, any of which may be a secret."""
    if not (found := _URL.match(address)):
        return address
    login = _PASSWORD.match(found[2]) or re.match(r"[^/?#]*@", found[2])
    rest = found[2][login.end() :] if login else found[2]
    # An @ in the query may have been taken for the end of a password.
    return f"{found[1]}://{re.split(r'[?#&]', rest)[0]}"


def without_secrets(address: str) -> str:
    """All of a URL that says which data it gives: everything but its password and its tokens.

    >>> without_secrets("postgresql://ana:hunter2@db/risk?options=-csearch_path=eu&token=x")
    'postgresql://ana@db/risk?options=-csearch_path=eu'
    """
    start, mark, rest = address.partition("://")
    if login := _PASSWORD.match(rest):
        rest = f"{rest.partition(':')[0]}@{rest[login.end() :]}"
    place, _, query = rest.partition("?")
    # A driver's whole connection string may be one parameter.
    pairs = (
        name + "=" + re.sub(r"(?i)(pwd|password)=[^;]*", "", value)
        for name, value in parse_qsl(query, keep_blank_values=True)
        if not _SECRET_NAME.search(name.lower())
    )
    return f"{start}{mark}{place}?{'&'.join(pairs)}"


def database_file(address: str) -> str | None:
    """The path in `sqlite:///PATH` or `duckdb:///PATH`. None for a database on a server."""
    if scheme(address).partition("+")[0] not in ("sqlite", "duckdb"):
        return None
    return address.partition("://")[2].removeprefix("/").partition("?")[0]


def local_path(address: str) -> str | None:
    """The file or folder on this machine that an address names, if any."""
    return database_file(address) if scheme(address) else address or None


def with_shown_paths(params: dict[str, Any]) -> dict[str, Any]:
    """Params as plain data, valid or not, changed in place so that each table's path is `shown`."""
    related = params.get("related")
    for table in [params.get("source"), *(related.values() if isinstance(related, dict) else ())]:
        if isinstance(table, dict) and isinstance(table.get("path"), str):
            table["path"] = shown(table["path"])
    return params
