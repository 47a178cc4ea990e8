import pytest

from tests.support import Study, study_params, synthetic_table


@pytest.fixture(scope="session")
def loans(tmp_path_factory):
    """The path of a model with an id, a feature, a special code and a blank in `income` alone."""
    params = study_params(
        features={"burden": "1e4 * debt / income"},
        columns={"special": {"late": [98]}},
        models={"logistic": {"kind": "logistic"}},
    )
    folder = tmp_path_factory.mktemp("loans")
    return Study(folder, params, synthetic_table()).run("decide").model_path
