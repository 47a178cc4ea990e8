# The pipeline. You may add stages, metrics and plots; `scoreline upgrade` renews only ours.
# Each data/probe/*.json holds what DVC cannot see of a stage, such as the library's code.
# A stage that runs again and writes the same bytes makes no later stage run.
stages:
  probe:
    desc: Validate params.yaml, and fingerprint the sources and the library's code.
    cmd: python -m stages.probe
    always_changed: true
    deps: [stages/probe.py, data/raw]
    params:
      - params.yaml:
    outs:
      - data/probe:
          persist: true

  fetch:
    desc: Copy, download or query the sources.
    cmd: python -m stages.fetch
    deps: [stages/fetch.py, data/probe/source.json, data/probe/related.json, data/raw]
    params: [source, related]
    outs:
      # Kept until the new copy is whole, so that a failed download loses nothing.
      - data/source:
          persist: true
      - data/related:
          persist: true
      - data/fetch:
          persist: true

  clean:
    desc: Read the source into a typed table, and account for every cell changed.
    cmd: python -m stages.clean
    deps: [stages/clean.py, data/probe/clean.json, data/source]
    params: [source, related, target.column, target.task, target.derive, columns.id, columns.time,
      columns.exclude, columns.weight, columns.types, columns.special, clean, history, features]
    outs: [data/clean]

  featurize:
    desc: Add lookups, a derived outcome, history and features to every row.
    cmd: python -m stages.featurize
    deps: [stages/featurize.py, data/probe/featurize.json, data/clean, data/related]
    params: [source, related, target, columns.id, columns.time, columns.exclude, columns.protected,
      columns.allow, columns.weight, columns.types, columns.special, clean, history, features,
      split.where]
    outs: [data/featurize]

  split:
    desc: Fix the test rows and the folds before anything is learned.
    cmd: python -m stages.split
    deps:
      - stages/split.py
      - data/probe/split.json
      - data/featurize/table.parquet
      - data/featurize/history.json
    params: [seed, related, target, columns.id, columns.time, columns.exclude, columns.allow,
      columns.weight, clean.rename, features, split]
    outs: [data/split, data/test_outcomes.parquet]

  check:
    desc: Choose the inputs on the training rows, and stop at a leak.
    cmd: python -m stages.check
    deps:
      - stages/check.py
      - data/probe/check.json
      # An `existing` model makes its inputs from these, by its own preparation.
      - data/source
      - data/related
      - data/clean/account.json
      - data/featurize/features.json
      - data/featurize/history.json
      - data/split
    # It tries each model's entry and each name in these, to find a mistake before any training.
    params: [source, related, target, columns, clean.rename, split, models, tune, decision.cost_fn,
      decision.cost_fp, decision.amount, decision.loss_share, decision.term, decision.rate,
      decision.rules, report.facets]
    outs:
      - data/inputs.json
      - data/entries
      - metrics/data.json:
          cache: false

  train:
    foreach: ${models}
    do:
      desc: Cross-validate one model, and refit it on all training rows.
      cmd: python -m stages.train ${key}
      deps:
        - stages/train.py
        - data/probe/candidates/${key}.json
        - data/entries/${key}
        - data/split
      params: [seed, target.task, target.rejected, "models.${key}"]
      outs: ["models/candidates/${key}"]

  tune:
    foreach: ${tune}
    do:
      desc: Search one space on the shared folds, and refit the winner.
      cmd: python -m stages.train ${key}
      deps:
        - stages/train.py
        - data/probe/candidates/${key}.json
        - data/entries/${key}
        - data/split
      params: [seed, target.task, target.rejected, "tune.${key}"]
      outs: ["models/candidates/${key}"]

  select:
    desc: Blend, calibrate and pick the champion, from out-of-fold predictions.
    cmd: python -m stages.select
    deps:
      - stages/select.py
      - data/probe/select.json
      - data/featurize/features.json
      - data/split
      - data/inputs.json
      - models/candidates
    # Only `select.require` reads the policy and the columns.
    params: [seed, related, target, columns.protected, columns.special, clean.rename, models, tune,
      select, decision, validate.smallest_group]
    outs: [models/selected]

  decide:
    desc: Choose the cut-off and the grades out of fold, and write the model file.
    cmd: python -m stages.decide
    deps:
      - stages/decide.py
      - data/probe/decide.json
      - data/fetch/tables.json
      - data/clean/reading.json
      - data/featurize/features.json
      - data/featurize/history.json
      - data/featurize/outcome.json
      - data/split
      - models/candidates
      - models/selected
    params: [seed, source, related, target, columns, clean, history, features, split, models, tune,
      select, decision, report.case, report.event, report.currency]
    outs:
      - models/champion.zip
      - data/decide
      - metrics/decision.json:
          cache: false

  evaluate:
    desc: Measure every model on the training rows, out of fold and on the test rows.
    cmd: python -m stages.evaluate
    deps:
      - stages/evaluate.py
      - data/probe/evaluate.json
      - data/split
      - data/test_outcomes.parquet
      - data/decide/policy.json
      - models/candidates
      - models/selected
    params: [decision, evaluate]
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
      - stages/explain.py
      - data/probe/explain.json
      - data/featurize/features.json
      - data/featurize/history.json
      - data/split
      - data/test_outcomes.parquet
      - data/inputs.json
      - models/candidates
      - models/selected
    params: [seed, related, target.column, columns.labels, clean.rename, decision.adverse, explain]
    outs: [plots/explain, reports/tables]

  validate:
    desc: Check the champion on the test rows, and then refit it on all rows if params ask.
    cmd: python -m stages.validate
    deps:
      - stages/validate.py
      - data/probe/validate.json
      - data/featurize/table.parquet
      - data/featurize/history.json
      - data/inputs.json
      - data/split
      - data/test_outcomes.parquet
      - models/champion.zip
      - models/candidates
      - models/selected
    params: [seed, related, target, columns, clean.rename, history, features, split, models, tune,
      select.refit, validate]
    outs:
      - plots/validate
      - models/refit
      - metrics/validation.json:
          cache: false

  report:
    desc: Draw the figures, and write the report as one HTML page and as a workbook.
    cmd: python -m stages.report
    deps:
      - stages/report.py
      - data/probe/report.json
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
    params: [seed, source, related, target, columns, clean, history, features, split, models, tune,
      select, decision, evaluate, explain, validate, report]
    outs:
      - plots/report
      - reports/report.html
      - reports/model.xlsx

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
