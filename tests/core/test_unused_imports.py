import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def printed(program):
    start = "import sys; from scoreline.core.startup import start_quickly; start_quickly()\n"
    found = subprocess.run([sys.executable, "-c", start + program], capture_output=True, text=True)
    assert found.returncode == 0, found.stderr
    return found.stdout.split()


def test_a_library_that_is_left_out_still_loads_when_it_is_used():
    program = """
import lightgbm; print('sklearn' in sys.modules)
import sklearn.ensemble, sklearn.linear_model, sklearn.tree; print('scipy.stats' in sys.modules)
from sklearn import covariance, isotonic, preprocessing
print(isotonic.check_increasing(range(9), range(9, 0, -1)), 'scipy.stats' in sys.modules)
rows = [[float(n)] for n in range(9)]
print(preprocessing.quantile_transform(rows, n_quantiles=9, output_distribution='normal')[4, 0])
print(covariance.MinCovDet(support_fraction=1.0).fit(rows).location_[0])
import numpy; print('numpy.f2py' in sys.modules, bool(numpy.f2py.get_include()))
"""
    assert printed(program) == ["False", "False", "False", "True", "0.0", "4.0", "False", "True"]


def test_lightgbm_has_its_wrappers_where_scikit_learn_came_first():
    program = "import sklearn, lightgbm; print(lightgbm.LGBMClassifier(max_depth=2).max_depth)"
    assert printed(program) == ["2"]


def test_keras_loads_without_the_libraries_of_its_extras():
    program = "import keras; print({'sklearn', 'matplotlib', 'scipy.stats'} & set(sys.modules))"
    assert printed(program) == ["set()"]
