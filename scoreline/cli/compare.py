"""`scoreline compare`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option


def compare(
    rev_a: Annotated[str, Argument(help="Before: a commit, branch, tag or experiment.")] = "HEAD",
    rev_b: Annotated[str, Argument(help="After: likewise, or workspace.")] = "workspace",
    fail_if_worse: Annotated[
        bool,
        Option(
            "--fail-if-worse",
            help="Exit 1 if it is worse, a check newly fails, or there is no verdict.",
        ),
    ] = False,
) -> None:
    """Say in Markdown what changed between two revisions, and whether it is measurably better."""
    from scoreline.analysis.compare.findings import review
    from scoreline.analysis.compare.revision_files import revisions
    from scoreline.report.review import as_markdown

    with revisions(Path(), rev_a, rev_b) as (before, after):
        found = review(before, after)
        sys.stdout.buffer.write(as_markdown(found).encode())
    if fail_if_worse and not found.passes:
        raise Exit(1)
