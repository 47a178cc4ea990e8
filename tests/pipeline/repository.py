"""A small synthetic study under real git and DVC, in the least friendly surroundings."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from scoreline.new_study.params_file import add_declared_keys
from tests.support import ROOT, Study, study_params, synthetic_table

SOURCE = "préstamos 1.csv"
MODELS = {
    "logistic": {"kind": "logistic"},
    "tree": {"kind": "tree", "params": {"max_features": 1}},
}
OUTPUTS = ("data", "models", "metrics", "plots", "reports")


def bare_environment(top, library=ROOT):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "DVC_"))}
    return inherited | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(library),
        "LC_ALL": "C",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "DVC_SITE_CACHE_DIR": str(top / "site"),
        "no_proxy": "127.0.0.1",
    }


def user_environment(top):
    """As of a user who has told git her name."""
    return bare_environment(top) | {
        f"GIT_{role}_{key}": value
        for role in ("AUTHOR", "COMMITTER")
        for key, value in {"NAME": "t", "EMAIL": "t@example.com"}.items()
    }


class Repository(Study):
    """Its path has spaces and accents, its locale is C, and git knows no user."""

    def __init__(self, top, library=ROOT, name="étude de crédit"):
        params = study_params(
            source={"path": SOURCE},
            columns={"labels": {"debt": "Dette à payer"}},
            features={"burden": "debt / income"},
            models=MODELS,
        )
        super().__init__(top / name, params)
        self.source = self.folder / SOURCE
        synthetic_table(rows=300).to_csv(self.source, index=False)
        for name in (".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore", "Makefile"):
            (self.folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(ROOT / name, self.folder / name)
        self.environment = bare_environment(top, library)
        self.shell("make .git")

    def write_params(self, params):
        """With the keys that `probe` would add under DVC."""
        super().write_params(params)
        add_declared_keys(self.files)

    def start(self, command, **options):
        """In a process group of its own, which a test can signal as a whole."""
        return subprocess.Popen(
            command.split(),
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
            **options,
        )

    def shell(self, command, fails=False, **options):
        process = self.start(command, **options)
        log = process.communicate()[0]
        assert bool(process.returncode) == fails, log
        assert "Traceback" not in log, log
        return log

    def repro(self, target=""):
        """The stages besides `probe` that ran, or that DVC restored from an earlier run."""
        self.log = self.shell(f"dvc repro {target}")
        found = re.findall(r"Running stage '(.*?)'|Stage '(.*?)' is cached", self.log)
        return {ran or restored for ran, restored in found} - {"probe"}

    def change(self, **sections):
        self.write_params(self.params | sections)

    def commit(self):
        self.shell("git add -A")
        self.shell("git -c user.name=t -c user.email=t@example.com commit -m results")

    def results(self):
        """Every output's bytes, hidden files included."""
        files = [path for name in OUTPUTS for path in (self.folder / name).rglob("*")]
        return {
            path.relative_to(self.folder): path.read_bytes() for path in files if path.is_file()
        }
