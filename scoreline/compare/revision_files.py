"""A study's files as they were at any revision, from git, DVC's cache or its remote."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path

from dvc.exceptions import DvcException, NotDvcRepoError
from dvc.repo import Repo
from dvc.repo.experiments.utils import exp_refs
from dvc.scm import NoSCM, RevError, SCMError, resolve_rev
from dvc_data.index import DataIndexDirError

from scoreline.compare.revision import Revision
from scoreline.core.errors import UserError, unknown

WORKSPACE = "workspace"


@contextmanager
def revisions(folder: Path, *names: str) -> Iterator[list[Revision]]:
    """The named revisions of the study that holds `folder`."""
    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        repo = Repo(Repo.find_root(str(folder)))
    except (NotDvcRepoError, SCMError):
        raise UserError(
            "This folder is not in a study that git and DVC track. Go to the study's folder, "
            "or make one with: scoreline init"
        ) from None
    with repo:
        if isinstance(repo.scm, NoSCM) or repo.scm.no_commits:
            raise UserError("The study has no git commit to compare with. Commit it first.")
        yield [_revision(repo, name) for name in names]


def _revision(repo: Repo, name: str) -> Revision:
    if not name:
        # DVC would take it for HEAD, and a script's unset variable would pass the gate.
        raise UserError("compare: a revision is empty. Name a commit, branch, tag or experiment.")
    if name == WORKSPACE:
        return Revision(name, partial(_read, repo, name), folder=Path(repo.root_dir))
    try:
        commit = resolve_rev(repo.scm, name)
    # Git's libraries raise the last two on a name that no reference could have.
    except (RevError, ValueError, KeyError):
        experiments = sorted(ref.name for ref in exp_refs(repo.scm))
        known = ["HEAD", WORKSPACE, *repo.scm.list_branches(), *repo.scm.list_tags(), *experiments]
        raise unknown("compare", name, known, "commit, branch, tag or experiment") from None
    return Revision(name, partial(_read, repo, commit), commit=commit)


def _read(repo: Repo, commit: str, path: Path) -> bytes | None:
    # Today's storage also serves commits that were made before it was set up, or moved.
    storage = {section: deepcopy(repo.config[section]) for section in ("core", "remote")}
    try:
        with repo.switch(commit):
            repo.config.merge(storage)
            with repo.dvcfs.open(f"/{path.as_posix()}", "rb") as file:
                return file.read()
    except (FileNotFoundError, DataIndexDirError, NotDvcRepoError):
        return None
    except (DvcException, OSError) as error:
        raise UserError(f"DVC could not read {path} at {commit[:9]}: {error}") from None
