# The pipeline. You may add stages, metrics and plots; `scoreline upgrade` renews only ours.
# Each data/probe/*.json stands for the exact params, script and library code of one stage. They
# are not listed by stage, since DVC would parse and rewrite them in dvc.lock after every stage.
stages:
  probe:
    desc: Validate params.yaml, and fingerprint the source, each stage's params and the code.
    cmd: python -m stages.probe
    always_changed: true
    # DVC then records a new export in data/raw as soon as it is used.
    deps: [data/raw]
    # All of them, so that dvc.lock records them once and `dvc status` names an edit.
    params:
      - params.yaml:
    outs:
      - data/probe:
          persist: true

  fetch:
    desc: Copy, download or query the sources.
    cmd: python -m stages.fetch
    # No code is listed, so that an upgrade needs no source in reach and runs no query again.
    deps: [data/probe/source.json, data/probe/related.json]
    outs:
      # Kept until the new copy is whole, so that a failed download loses nothing.
      - data/source:
          persist: true
      - data/related:
          persist: true

  clean:
    desc: Read the source into a typed table, and account for every cell changed.
    cmd: python -m stages.clean
    deps: [data/probe/clean.json, data/source]
    outs: [data/clean]

  featurize:
    desc: Add lookups, a derived outcome, history and features to every row.
    cmd: python -m stages.featurize
    deps: [data/probe/featurize.json, data/clean, data/related]
    outs: [data/featurize]

  split:
    desc: Fix the test rows and the folds before anything is learned.
    cmd: python -m stages.split
    deps: [data/probe/split.json, data/featurize/table.parquet]
    outs: [data/split, data/test_outcomes.parquet]

  check:
    desc: Choose the inputs on the training rows, and stop at a leak.
    cmd: python -m stages.check
    deps:
      - data/probe/check.json
      - data/clean/account.json
      - data/featurize/features.json
      - data/featurize/history.json
      - data/split
    outs:
      - data/inputs.json
      - metrics/data.json:
          cache: false

  train:
    foreach: ${models}
    do:
      desc: Cross-validate one model, and refit it on all training rows.
      cmd: python -m stages.train ${key}
      deps: ["data/probe/candidates/${key}.json", data/split, data/inputs.json]
      outs: ["models/candidates/${key}"]

  tune:
    foreach: ${tune}
    do:
      desc: Search one space on the shared folds, and refit the winner.
      cmd: python -m stages.train ${key}
      deps: ["data/probe/candidates/${key}.json", data/split, data/inputs.json]
      outs: ["models/candidates/${key}"]

  select:
    desc: Blend, calibrate and pick the champion, from out-of-fold predictions.
    cmd: python -m stages.select
    deps:
      - data/probe/select.json
      - data/featurize/features.json
      - data/split
      - data/inputs.json
      - models/candidates
    outs: [models/selected]

  decide:
    desc: Choose the cut-off and the grades out of fold, and write the model file.
    cmd: python -m stages.decide
    deps:
      - data/probe/decide.json
      - data/probe/source.json
      - data/probe/related.json
      - data/source
      - data/related
      - data/clean/reading.json
      - data/featurize/features.json
      - data/featurize/history.json
      - data/featurize/outcome.json
      - data/split
      - models/candidates
      - models/selected
    outs:
      - models/champion.zip
      - data/decide
      - metrics/decision.json:
          cache: false

  evaluate:
    desc: Measure every model on the training rows, out of fold and on the test rows.
    cmd: python -m stages.evaluate
    deps:
      - data/probe/evaluate.json
      - data/split
      - data/test_outcomes.parquet
      - data/decide/policy.json
      - models/candidates
      - models/selected
    outs:
      - plots/evaluate
      - metrics/models.json:
          cache: false
      - metrics/summary.json:
          cache: false

  explain:
    desc: Say what drives the scores, for the model as a whole and for single cases.
    cmd: python -m stages.explain
    deps:
      - data/probe/explain.json
      - data/split
      - data/test_outcomes.parquet
      - data/inputs.json
      - models/candidates
      - models/selected
    outs: [plots/explain, reports/tables]

  validate:
    desc: Check the champion on the test rows, and then refit it on all rows if params ask.
    cmd: python -m stages.validate
    deps:
      - data/probe/validate.json
      - data/featurize/table.parquet
      - data/inputs.json
      - data/split
      - data/test_outcomes.parquet
      - models/champion.zip
      - models/candidates
      - models/selected
    outs:
      - plots/validate
      - models/refit
      - metrics/validation.json:
          cache: false

  report:
    desc: Draw the figures, and write the report as one HTML page.
    cmd: python -m stages.report
    deps:
      - data/probe/report.json
      - data/probe/source.json
      - data/featurize/related.json
      - data/split
      - data/inputs.json
      - data/decide/policy.json
      - models/candidates
      - models/selected
      - models/refit/refit.json
      - metrics/summary.json
      - metrics/models.json
      - metrics/data.json
      - metrics/decision.json
      - metrics/validation.json
      - plots/evaluate
      - plots/explain
      - plots/validate
    outs:
      - plots/report
      - reports/report.html

metrics: [metrics/summary.json]
# A chart that does not suit the study's task has no rows, and DVC draws nothing for it.
plots:
  - plots/evaluate/roc.csv:
      template: stages/templates/curves.json
      title: ROC curve
      x: false_positive_rate
      y: recall
      x_label: False positive rate
      y_label: Recall
  - plots/evaluate/precision_recall.csv:
      template: stages/templates/curves.json
      title: Precision against recall
      x: recall
      y: precision
      x_label: Recall
      y_label: Precision
  - plots/evaluate/calibration.csv:
      template: stages/templates/calibration.json
      title: Calibration
      x: predicted
      y: observed
      x_label: Mean prediction
      y_label: Mean outcome
  - plots/evaluate/confusion.csv:
      template: stages/templates/confusion.json
      title: The champion's confusion matrix
      x: predicted
      y: actual
      x_label: Decided
      y_label: Actual
  - plots/evaluate/threshold.csv:
      template: stages/templates/threshold.json
      title: The champion at each threshold
      x: threshold
      y: cost
      x_label: Threshold
  - plots/evaluate/errors.csv:
      template: stages/templates/errors.json
      title: The champion's predictions against outcomes
      x: observed
      y: predicted
      x_label: Observed
      y_label: Predicted
