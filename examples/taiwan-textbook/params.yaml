# The Taiwan credit-card study as courses teach it, with the models whose figures they publish.
# It protects no column: sex and marriage are inputs here, and a lender may not do the same.

# The course's split is train_test_split(test_size=5000, random_state=101).
seed: 101

source:
  path: data/bundled/taiwan.parquet

target:
  column: default
  task: binary
  positive: 1

columns:
  id: [id]
  # The features below stand in for these. That leaves the course's 19 inputs, in its order.
  exclude: [sex, education, marriage, pay_1, pay_2, pay_3, pay_4, pay_5, pay_6]
  segments: [age, male]
  labels:
    default: default next month
    limit_bal: credit limit
    bill_amt1: last bill
    bill_amt2: bill 2 months ago
    bill_amt3: bill 3 months ago
    bill_amt4: bill 4 months ago
    bill_amt5: bill 5 months ago
    bill_amt6: bill 6 months ago
    pay_amt1: last payment
    pay_amt2: payment 2 months ago
    pay_amt3: payment 3 months ago
    pay_amt4: payment 4 months ago
    pay_amt5: payment 5 months ago
    pay_amt6: payment 6 months ago
    months_delayed: late months of the last 6
    grad_school: went to graduate school
    university: went to university

clean:
  rename: {pay_0: pay_1}

history: {}

features:
  months_delayed: sum(pay_1..6 > 0)
  male: sex = 1
  married: marriage IN (0, 1)
  grad_school: education = 1
  university: education = 2

split:
  method: random
  test_size: 5000
  folds: 5

# Every model sees standardised quantities, as in the course. A 0/1 column is never scaled.
# The course's trees may have leaves of one row, so their model files hold training rows.
models:
  # Always "no default".
  baseline: {kind: baseline}
  # So large a C is all but no penalty.
  logistic_delay: {kind: logistic, columns: [months_delayed], params: {C: 1000000}}
  logistic: {kind: logistic, params: {C: 1000000}}
  tree:
    kind: tree
    scale: standard
    params: {max_depth: 6, min_samples_split: 50, min_samples_leaf: 1}
  forest_99:
    kind: forest
    scale: standard
    params:
      n_estimators: 99
      max_features: 5
      max_depth: 4
      min_samples_split: 100
      min_samples_leaf: 1
      random_state: 85
  forest_25:
    kind: forest
    scale: standard
    params: {n_estimators: 25, max_features: 6, max_depth: 4, min_samples_leaf: 1, random_state: 61}
  naive_bayes:
    kind: naive_bayes
    columns: [limit_bal, age, bill_amt1, bill_amt2, bill_amt3, bill_amt4, bill_amt5, bill_amt6,
      pay_amt1, pay_amt2, pay_amt3, pay_amt4, pay_amt5, pay_amt6, months_delayed]
  # 17,985 weights and nothing to restrain them: compare train and test accuracy.
  network_150_epochs:
    kind: mlp
    scale: standard
    params:
      layers: [64, 64, 64, 64, 64]
      epochs: 150
      batch_size: 64
      learning_rate: 0.001
      dropout: 0
      early_stopping: false
      average_weights: false
  network_50_epochs:
    kind: mlp
    scale: standard
    params:
      layers: [64, 64, 64, 64, 64]
      epochs: 50
      batch_size: 84
      learning_rate: 0.001
      dropout: 0
      early_stopping: false
      average_weights: false

tune:
  # 48 points. Hopeless ones are cut short; `exhaustive: true` finishes them all.
  forest_grid:
    kind: forest
    scale: standard
    params: {min_samples_leaf: 1, random_state: 17}
    search: grid
    exhaustive: false
    space:
      n_estimators: [25, 100, 200, 400]
      max_features: [4, 10, 19]
      max_depth: [4, 8, 16, 20]

select:
  metric: roc_auc

decision:
  cost_fn: 3
  cost_fp: 1
  # The course's first cut-off. metrics/models.json also has each model `at_least_cost`.
  threshold: 0.5
  action: decline
  adverse: true
