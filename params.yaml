# A scoreline study. Edit this file, then run `dvc repro`.
# To try a change first: dvc exp run -S split.folds=10
# Name a column as in the file, or in snake_case. scoreline's docs/reference.md lists every key.

# Fixes every random choice, so that the same inputs give the same outputs.
seed: 101

source:
  # A file, a folder of Parquet files, or a URL: on the web, in an object store or of a database.
  # For a URL with a secret, put `env: NAME` in place of this. A database needs `table` or `query`.
  # Where needed, add: sheet, encoding, separator, decimal, timezone, header, names, sha256.
  path: data/bundled/taiwan.parquet

# name: another table, with the keys of `source`, and a `key` of {the case's column: this table's}.
# See docs/related.md.
related: {}

target:
  # The outcome to predict.
  column: default
  # binary, multiclass or regression.
  task: binary
  # Binary: the label, or list of labels, of the event.
  positive: 1
  # Binary: the labels of no event. Needed where there are more than two; the rest are set aside.
  negative: null
  # Binary: the true event rate, if events were oversampled.
  population_rate: null
  # To work the outcome out: SQL on the row, or on related rows after it. See docs/related.md.
  derive: null
  # How long an outcome takes, such as 12 months. It is the split's gap, unless that is set.
  within: null
  # Whether related rows that overlap the case in time, as on its own day, count toward the outcome.
  same_day: null
  # Binary: learn from declined cases too, as {where: status = 'declined', infer: fuzzy}, or
  # reweight. See docs/model-life.md.
  rejected: null
  # Counts and amounts: the column of each row's time at risk. See docs/models.md.
  exposure: null
  # Binary: the column of how long each case was watched, to learn when. See docs/lifetime.md.
  duration: null
  # With a duration: labels that end a case without the event, such as [Fully Paid].
  exit: []
  # With a duration: times to give probabilities for, such as [12, 24]. The policy uses the first.
  horizons: []
  # The duration's unit, if a split by time asks: days, weeks, months, quarters or years.
  unit: null

columns:
  # Say whose row it is. Never inputs, and copied into scored files.
  id: [id]
  # The date of each case. Never an input.
  time: null
  # Not inputs, though features may use them.
  exclude: []
  # Audited for fairness. Never inputs, and neither is a feature made from one.
  protected: [sex, marriage, age]
  # Figures and fairness are given by these too. They stay inputs.
  segments: [education]
  # Existing scores to beat. Never inputs.
  benchmark: []
  # Inputs to use as they are, though they look like leaks, contacts, ids or dates.
  allow: []
  # Sample weights, honoured by fitting and by every metric.
  weight: null
  # number, category, date, duration, text, or a date format such as "%d/%m/%Y".
  types: {sex: category, education: category, marriage: category}
  # Codes that are not quantities, such as {times_late: [96, 98]}.
  special: {}
  # The order of a category's levels, such as {grade: [A, B, C]}. Only neighbours then share a bin.
  order: {}
  # Which way the score must move with an input, such as {utilisation: increasing}; or decreasing.
  monotone: {}
  # Plain words for reasons and the report.
  labels:
    default: default next month
    limit_bal: credit limit
    pay_1: months behind, last month
    pay_2: months behind, 2 months ago
    pay_3: months behind, 3 months ago
    pay_4: months behind, 4 months ago
    pay_5: months behind, 5 months ago
    pay_6: months behind, 6 months ago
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
    months_late: late months of the last 6
    worst_delay: worst delay, in months
    recent_delay: recent delay score
    utilisation: share of the limit used
    mean_utilisation: share of the limit used, on average
    peak_utilisation: share of the limit used, at most
    headroom: unused credit
    mean_bill: average bill
    bill_spread: variation in bills
    bill_growth: growth of the bill, as a share of the limit
    mean_payment: average payment
    payment_spread: variation in payments
    months_unpaid: months with no payment
    repaid_last: share of the last bill repaid
    repaid_before: share of the bill before it repaid
    repaid_overall: share of all bills repaid
    new_spend: new spending last month
    new_spend_before: new spending 2 months ago
  # Codes and sentences for a letter, such as {dti: {code: R07, text: Debts are high}}.
  reasons: {}

clean:
  # New names for columns.
  rename: {pay_0: pay_1}
  # More spellings of "unknown".
  missing: []
  # column: missing. Its cells that are no number or date become blanks, and are counted.
  unreadable: {}

# name: a summary of the same id's rows up to this one, such as {visit_number: count(*)}, or of
# the rows of a table under `related`. See docs/features.md and docs/related.md.
history: {}

# name: SQL on one row, in order. Reusing a name replaces the column. See docs/features.md.
features:
  sex: CASE WHEN sex = 1 THEN 'male' WHEN sex = 2 THEN 'female' END
  marriage: CASE WHEN marriage = 1 THEN 'married' WHEN marriage = 2 THEN 'single' ELSE 'other' END
  education: |
    CASE WHEN education = 1 THEN 'graduate school' WHEN education = 2 THEN 'university'
      WHEN education = 3 THEN 'high school' WHEN education IN (0, 4, 5, 6) THEN 'other' END
  months_late: sum(pay_1..6 > 0)
  worst_delay: greatest(pay_1..6)
  recent_delay: |
    6 * greatest(pay_1, 0) + 4 * greatest(pay_2, 0) + 3 * greatest(pay_3, 0)
      + 2 * greatest(pay_4, 0) + 2 * greatest(pay_5, 0) + 2 * greatest(pay_6, 0)
  mean_bill: mean(bill_amt1..6)
  bill_spread: stddev(bill_amt1..6)
  mean_payment: mean(pay_amt1..6)
  payment_spread: stddev(pay_amt1..6)
  months_unpaid: sum(pay_amt1..6 = 0)
  utilisation: bill_amt1 / limit_bal
  mean_utilisation: mean_bill / limit_bal
  peak_utilisation: greatest(bill_amt1..6) / limit_bal
  headroom: limit_bal - bill_amt1
  bill_growth: (bill_amt1 - bill_amt6) / limit_bal
  repaid_last: least(pay_amt1, 2 * bill_amt2) / greatest(bill_amt2, 0)
  repaid_before: least(pay_amt2, 2 * bill_amt3) / greatest(bill_amt3, 0)
  repaid_overall: least(mean_payment, 2 * mean_bill) / greatest(mean_bill, 0)
  new_spend: bill_amt1 - bill_amt2 + pay_amt1
  new_spend_before: bill_amt2 - bill_amt3 + pay_amt2

split:
  # SQL that picks the rows the study is about.
  where: null
  # stratified, time, group or column; or random, which is scikit-learn's train_test_split.
  method: random
  # For group: the column of groups. For column: the one that says train or test.
  column: null
  # A share or a count of rows.
  test_size: 5000
  # For time: the first test date, in quotes, in place of test_size.
  test_from: null
  # For time: days to leave out before each later part, so that outcome windows do not overlap.
  gap: 0
  # Cross-validation folds, shared by all models.
  folds: 5

# name: {kind: ...}, and optionally params, columns, scale, impute, bags and more.
# Kinds: baseline, logistic, linear, polynomial, tree, forest, naive_bayes, mlp, boosting,
# kernel, scorecard, glassbox, words (which makes text an input), existing (a model file) and
# external (another package's estimator). See docs/models.md.
models:
  baseline: {kind: baseline}
  logistic:
    kind: logistic
    # No input here is a sum of others, so that each coefficient has a meaning.
    columns: [limit_bal, education, pay_1, months_late, worst_delay, utilisation, bill_growth,
      bill_spread, mean_payment, months_unpaid, repaid_last, repaid_overall, new_spend]
  naive_bayes: {kind: naive_bayes}
  tree: {kind: tree}
  scorecard: {kind: scorecard}
  glassbox: {kind: glassbox}
  forest: {kind: forest}
  kernel: {kind: kernel}
  mlp: {kind: mlp}
  boosting: {kind: boosting, params: {learning_rate: 0.05, max_depth: 5}}

# A model entry with a `search` (grid, random or tpe) and a `space`. Its winner is one more model.
tune:
  tree_tuned: {kind: tree, search: grid, space: {max_depth: [4, 6], min_samples_leaf: [100, 300]}}

select:
  # The cross-validated figure that picks the champion.
  metric: roc_auc
  # accuracy, for the blend unless one model is measurably better; or simplicity, for the
  # simplest model that is not measurably worse than the best.
  prefer: accuracy
  # Or name the champion yourself.
  champion: null
  # true also writes models/final.zip: the champion, fitted again on all rows.
  refit: false
  # Hold the champion to an adverse-impact ratio for the protected columns, such as 0.8.
  require: {adverse_impact: null}

decision:
  # Tried in order before the score, such as {high_dti: {when: dti > 40, action: decline}}.
  rules: {}
  # In place of one cut-off, each band's highest probability: {approve: 0.15, refer: 0.25, decline: 1}.
  bands: {}
  # Whether an action of a rule or band is favourable or adverse, such as {refer: favourable}.
  actions: {}
  # The cost of a missed event: a number, or SQL for each row.
  cost_fn: 3
  # The cost of a false alarm, likewise. Where one is null it is 1. Where both are, they are set so
  # that both outcomes weigh the same in all, which puts the cut-off near the event rate.
  cost_fp: 1
  # What is lent, as SQL for each row. It puts the strategy table in money.
  amount: null
  # The share of the amount that an event loses: a number from 0 to 1, or SQL.
  loss_share: null
  # For the lifetime loss: the periods that a new case has to run, in the duration's unit, as SQL.
  term: null
  # Interest for one such period, such as interest / 1200. It pays the amount down, and discounts.
  rate: null
  # Fixes the cut-off, in place of the costs.
  threshold: null
  # Or aim for one of these: the share flagged, a precision, a recall, or a scorecard's points.
  aim: {flagged: null, precision: null, recall: null, points: null}
  # What happens to a flagged case, in the report's words.
  action: decline
  # Is being flagged, or a high prediction, bad for the person? Reasons and fairness follow it.
  adverse: true
  # How many risk grades; or your own scale of highest probabilities, such as {A: 0.05, B: 1}.
  grades: 7
  # Regression: the share of outcomes that `lower` and `upper` should hold.
  coverage: 0.9

evaluate:
  # Each model's recall is also given at this precision.
  precision: 0.5

explain:
  # The model to explain, if not the champion.
  model: null
  # Shuffles of each input, for its importance.
  repeats: 5
  # Importance is measured on this many test rows at most.
  rows: 2000

validate:
  # A group's approval rate, over the best group's, must reach this.
  adverse_impact: 0.8
  # Groups with fewer rows are marked, not judged.
  smallest_group: 50

report:
  # The page's title. By default, what is predicted.
  title: null
  # One or two columns to split the data figures by.
  facets: []
  # Whether the page may show ids and whole records.
  records: false
  # A Markdown file of your own, on purpose, data, limits and approvals, to place in the page.
  notes: null
  # What the page calls a row, and the outcome sought: a noun, or [person, people] with its plural.
  case: customer
  event: default
  # The unit of the costs, or of a regression's outcome, such as € or USD.
  currency: null
