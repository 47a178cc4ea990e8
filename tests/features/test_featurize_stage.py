import pandas as pd

from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.studies import paths
from tests.support import Study, study_params


def test_history_feeds_features_and_both_replay_from_their_files(tmp_path):
    table = pd.DataFrame(
        {
            "Client No": ["a", "b", "a", "a"],
            "Seen": ["2024-03-01", "2024-01-01", "2024-01-01", "2024-02-01"],
            "PAY_0": [1, 5, 98, 3],
            "Y": [0, 1, 0, 1],
        }
    )
    params = study_params(
        columns={"id": ["Client No"], "time": "Seen", "protected": [], "special": {"PAY_0": [98]}},
        clean={"rename": {"pay_0": "delay"}},
        history={"Worst": "max(PAY_0)"},
        features={"Better By": "worst - delay"},
    )
    study = Study(tmp_path, params, table).run("featurize", start="fetch")
    written = study.parquet(paths.FEATURE_TABLE)
    assert written["better_by"].fillna(-1).tolist() == [2, 0, -1, 0]
    with_history = History.read(tmp_path / paths.HISTORY).apply(study.parquet(paths.CLEAN_TABLE))
    replayed = Features.read(tmp_path / paths.FEATURES).apply(with_history)
    pd.testing.assert_frame_equal(replayed, written)
