"""Where a study keeps its files, from its root. dvc.yaml declares the same paths."""

from pathlib import Path

PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
LOCK = Path("dvc.lock")
PROBE = Path("data/probe")
SOURCE_STATE = Path("data/probe/source.json")
RELATED_STATE = Path("data/probe/related.json")
# Only while `init` works, and in a temporary study of `fit`.
REHEARSED = Path("data/rehearsed")
RAW = Path("data/raw")
SOURCE = Path("data/source")
RELATED = Path("data/related")
RELATED_NAMES = RELATED / "tables.json"
FETCHED = Path("data/fetch/tables.json")
FETCH_CAUSE = Path("data/fetch/cause.json")

CLEAN_TABLE = Path("data/clean/table.parquet")
READING = Path("data/clean/reading.json")
CLEAN_ACCOUNT = Path("data/clean/account.json")

FEATURE_TABLE = Path("data/featurize/table.parquet")
FEATURES = Path("data/featurize/features.json")
HISTORY = Path("data/featurize/history.json")
OUTCOME = Path("data/featurize/outcome.json")
RELATED_ACCOUNT = Path("data/featurize/related.json")

TRAIN = Path("data/split/train.parquet")
TEST = Path("data/split/test.parquet")
FOLDS = Path("data/split/folds.parquet")
DECLINED = Path("data/split/declined.parquet")
YOUNG = Path("data/split/young.parquet")
TASK = Path("data/split/task.json")
SPLIT_ACCOUNT = Path("data/split/account.json")
TEST_OUTCOMES = Path("data/test_outcomes.parquet")

INPUTS = Path("data/inputs.json")
# A folder for each candidate, with the inputs that it may take.
ENTRIES = Path("data/entries")

CANDIDATES = Path("models/candidates")
SELECTED = Path("models/selected")
# Candidates that `select.require` trained again, without some inputs.
RETRAINED = SELECTED / "refits"
ALTERNATIVES = Path("models/selected/fairer.json")
MODEL_FILE = Path("models/champion.zip")
REFIT_FILE = Path("models/refit/final.zip")
REFIT_ACCOUNT = Path("models/refit/refit.json")
FINAL_FILE = Path("models/final.zip")
POLICY = Path("data/decide/policy.json")
DECIDED_CASES = Path("data/decide/cases.parquet")

SUMMARY_METRICS = Path("metrics/summary.json")
MODEL_METRICS = Path("metrics/models.json")
DATA_METRICS = Path("metrics/data.json")
DECISION_METRICS = Path("metrics/decision.json")
VALIDATION_METRICS = Path("metrics/validation.json")

EVALUATE_PLOTS = Path("plots/evaluate")
EXPLAIN_PLOTS = Path("plots/explain")
VALIDATE_PLOTS = Path("plots/validate")
REPORT_PLOTS = Path("plots/report")
TABLES = Path("reports/tables")
WORKBOOK = Path("reports/model.xlsx")
REPORT = Path("reports/report.html")
