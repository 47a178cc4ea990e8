"""Runnable studies of the examples."""

from scoreline.core.params import read_yaml
from scoreline.new_study.make_study import example_params, write_example_table
from tests.support import Study


def example_study(folder, name, data=None, only=None, **sections):
    """`only` names the models and searches to keep. Each section is merged over the example's,
    but `models` and `tune` replace theirs. gmsc needs `data`, the path of its table."""
    params = read_yaml(example_params(name))
    for key in ("models", "tune"):
        entries = {
            entry: value for entry, value in params[key].items() if entry in (only or [entry])
        }
        params[key] = sections.pop(key, entries)
    for key, section in sections.items():
        params[key] = params.get(key, {}) | section if isinstance(section, dict) else section
    if data is None:
        write_example_table(name, folder)
    else:
        params["source"]["path"] = str(data)
    return Study(folder, params)
