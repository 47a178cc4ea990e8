import hashlib
import json
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoreline
from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.models.kind import KINDS
from tests.scoring.make_fixtures import FOLDER, new_rows

KEPT = sorted(FOLDER.parent.glob("format*/*.zip"))
BLEND = FOLDER / "binary-blend.zip"


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_kept_file_opens_and_gives_its_scores(path):
    expected = pd.read_json(path.with_suffix(".json"), dtype=False, precise_float=True)
    found = scoreline.load(path).score(new_rows(), reasons=True)
    assert list(found) == list(expected)
    for name, column in found.items():
        if column.dtype.kind == "f":
            np.testing.assert_allclose(column, expected[name], rtol=0, atol=1e-9)
        else:
            assert column.fillna("").tolist() == expected[name].fillna("").tolist()


def test_every_kind_has_a_kept_file():
    assert {path.stem.split("-")[1] for path in KEPT} == {*KINDS, "blend"}


def rewritten(folder, change=None, **manifest):
    """A copy of a sound file with its content changed, and a checksum to match."""
    with zipfile.ZipFile(BLEND) as archive:
        content = json.loads(archive.read("model.json"))
    if change:
        change(content)
    text = json.dumps(content).encode()
    manifest = {"format": 1, "sha256": hashlib.sha256(text).hexdigest()} | manifest
    with zipfile.ZipFile(folder / "model.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        archive.writestr("model.json", text)
    return folder / "model.zip"


def test_a_newer_altered_or_oversized_file_is_refused(tmp_path, monkeypatch):
    with pytest.raises(UserError, match=r"format 2, written by scoreline 9\.0.*Upgrade"):
        scoreline.load(rewritten(tmp_path, format=2, scoreline="9.0"))
    with pytest.raises(UserError, match="checksum"):
        scoreline.load(rewritten(tmp_path, sha256="0"))
    monkeypatch.setattr(limits, "UNPACKED_MODEL_BYTES", 1000)
    with pytest.raises(UserError, match="too large"):
        scoreline.load(BLEND)


def test_a_file_records_where_it_came_from():
    provenance = scoreline.load(BLEND).file.provenance
    assert len(provenance.source["sha256"]) == 64
    assert provenance.params["decision"]["cost_fn"] == 3
    assert {"scoreline", "lightgbm", "scikit-learn"} <= set(provenance.versions)


@given(st.data())
def test_damaged_bytes_are_refused_or_harmless(tmp_path_factory, data):
    sound = BLEND.read_bytes()
    place = data.draw(st.integers(0, len(sound) - 1))
    tail = data.draw(st.sampled_from([b"", bytes([sound[place] ^ 0x55]) + sound[place + 1 :]]))
    path = tmp_path_factory.getbasetemp() / "damaged.zip"
    path.write_bytes(sound[:place] + tail)
    with suppress(UserError):
        assert (
            scoreline.load(path).score(new_rows()).equals(scoreline.load(BLEND).score(new_rows()))
        )


@settings(max_examples=150)
@given(st.data())
def test_any_changed_value_is_refused_or_still_scores(tmp_path_factory, data):
    def change(node):
        while True:
            key = data.draw(
                st.sampled_from(list(node) if isinstance(node, dict) else range(len(node)))
            )
            if (
                not node[key]
                or not isinstance(node[key], dict | list)
                or data.draw(st.integers(0, 9)) == 9
            ):
                node[key] = data.draw(st.sampled_from([None, -1, 0, 99, 0.5, "x", [], {}, [[1]]]))
                return
            node = node[key]

    with suppress(UserError):
        model = scoreline.load(rewritten(tmp_path_factory.getbasetemp(), change))
        assert len(model.score(new_rows(), reasons=True)) == len(new_rows())
