import subprocess
import sys

import pytest

from tests.support import ROOT

# Other libraries change the host as they load, so each of our modules is run a second time, in a
# host that has been put back as it was. What changes then is our own doing.
PROGRAM = """
import csv, gc, importlib, locale, logging, os, pkgutil, runpy, signal, sys, warnings
import matplotlib, numpy, pandas, scoreline

environment, filters = dict(os.environ), list(warnings.filters)
field_limit = csv.field_size_limit()
found = pkgutil.walk_packages(scoreline.__path__, "scoreline.")
modules = [importlib.import_module(m.name) for m in found if m.name != "scoreline.__main__"]
os.environ.clear()
os.environ.update(environment)
warnings.filters[:] = filters
csv.field_size_limit(field_limit)
loggers = [logging.root, *map(logging.getLogger, list(logging.root.manager.loggerDict))]
for logger in loggers:
    logger.setLevel(1)
matplotlib.rcdefaults()

def host():
    return {
        "environment": dict(os.environ),
        "warning filters": list(warnings.filters),
        "csv": (csv.field_size_limit(), csv.list_dialects()),
        "logging": [(logger.level, list(logger.handlers)) for logger in loggers],
        "matplotlib": dict.copy(matplotlib.rcParams),
        "numpy": (numpy.geterr(), numpy.get_printoptions()),
        "interpreter": (gc.get_threshold(), sys.getrecursionlimit(), sys.excepthook, sys.stdout),
        "imports": (list(sys.path), list(sys.meta_path)),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "place": (os.getcwd(), locale.setlocale(locale.LC_ALL)),
    }

for module in [scoreline, *modules]:
    before = host()
    runpy.run_path(module.__file__, run_name=module.__name__)
    for name, now in host().items():
        if now != before[name]:
            print(module.__name__, "changed", name)
print(len(modules) > 100)
"""


@pytest.mark.slow
def test_importing_any_module_changes_nothing_in_the_host():
    bare = {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, env=bare)
    assert done.stdout.splitlines() == ["True"], done.stderr
