"""Mistakes that the user can mend, and how they reach her."""

import difflib
import errno
import io
import signal
import sys
from collections.abc import Callable, Iterable
from typing import NoReturn

_LISTED = 40


class UserError(Exception):
    """Bad input. The message says where it is, what is allowed and how to mend it."""


def listing(names: Iterable[object]) -> str:
    """Names joined by commas, cut short when a table has hundreds."""
    words = [str(name) for name in names]
    more = f" and {len(words) - _LISTED} more" if len(words) > _LISTED else ""
    return ", ".join(words[:_LISTED]) + more


def unknown(where: str, found: object, allowed: Iterable[object], noun: str) -> UserError:
    """The error for a name that is not among `allowed`, with the nearest match."""
    names = [str(name) for name in allowed]
    swapped = [name for name in names if sorted(name) == sorted(str(found))]
    nearest = swapped or difflib.get_close_matches(str(found), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]}?" if nearest else ""
    return UserError(
        f'{where}: "{found}" is not a known {noun}.{hint}\nAllowed: {listing(names) or "none"}.'
    )


def run(main: Callable[[], object]) -> None:
    """Run a stage or a command. A user's mistake exits 1 with a message; a bug keeps its trace."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As standard error does: a letter that the terminal's encoding lacks is written as a code.
        sys.stdout.reconfigure(errors="backslashreplace")
    from scoreline.core.files import removed_on_termination

    try:
        with removed_on_termination():
            main()
    except KeyboardInterrupt:
        raise SystemExit(128 + signal.SIGINT) from None
    except MemoryError:
        _stop("There is not enough memory for this job. Free some, or use fewer rows or columns.")
    except UserError as error:
        _stop(str(error))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
            _stop("There is no room to write the output. Free some disk space and run again.")
        if error.filename is None:
            raise
        _stop(f"{error.filename}: {error.strerror}.")


def _stop(message: str) -> NoReturn:
    print(f"\n{message}\n", file=sys.stderr)
    raise SystemExit(1)
