# Which loans fall 90 days behind, when, and at what loss? The lender is synthetic: a SQLite database
# of applications, bureau lines, transactions and monthly arrears.
# scoreline's examples/bank/generate.py makes it, and states what is planted in it.

seed: 42

source:
  path: sqlite:///data/raw/bank.db
  table: applications

# Without a path, a table is in the source's database.
related:
  bureau: {table: bureau, key: {customer_id: customer_id}, time: reported_on}
  transactions: {table: transactions, key: {customer_id: customer_id}, time: booked_on}
  arrears: {table: arrears, key: {application_id: application_id}, time: month_end}

target:
  column: outcome
  task: binary
  # A declined application has no arrears, so it has no outcome and is set aside.
  derive: |
    CASE WHEN max(arrears.days_late) >= 90 THEN 'bad' WHEN max(arrears.repaid) = 1 THEN 'repaid'
      WHEN count(arrears.*) > 0 THEN 'open' END
  positive: bad
  exit: [repaid]
  # Each loan is watched for up to this long, and teaches for as long as it was.
  within: 36 months
  # A new column: the months until the loan went bad, was repaid or was last seen.
  duration: months_on_book
  horizons: [12, 24, 36]

columns:
  id: [application_id, customer_id]
  time: applied_on
  # The old policy's decision.
  exclude: [status]
  protected: [sex, age]
  labels:
    amount: amount asked for
    dti: debt payments, in per cent of income
    years_employed: years with the employer
    lines_12m: credit lines reported in the last 12 months
    worst_days_late: most days late on another credit line
    total_limit: total limit of other credit lines
    returned_90d: payments returned in the last 90 days
    cash_90d: cash withdrawals in the last 90 days
    spent_90d: amount spent in the last 90 days

clean: {}

# Only rows from before the day of the application count.
history:
  lines_12m: count(bureau.*, '12 months')
  worst_days_late: max(bureau.days_late)
  total_limit: sum(bureau.credit_limit)
  returned_90d: sum(transactions.kind = 'returned', '90 days')
  cash_90d: sum(transactions.kind = 'cash', '90 days')
  spent_90d: sum(transactions.amount, '90 days') FILTER (WHERE transactions.kind <> 'returned')

features:
  # Someone with no credit line has never been late on one.
  worst_days_late: coalesce(worst_days_late, 0)

split:
  # The latest loans are the test rows. Training knows only what was known when they began.
  method: time
  test_size: 0.2
  folds: 3

models:
  baseline: {kind: baseline}
  logistic: {kind: logistic}
  scorecard: {kind: scorecard}
  boosting: {kind: boosting}

tune: {}

select:
  metric: roc_auc
  prefer: simplicity

decision:
  # A bad loan costs four times as much as a good one earns.
  cost_fn: 4
  cost_fp: 1
  action: decline
  # For the expected and lifetime losses: 36 monthly instalments, at 9% a year.
  amount: amount
  loss_share: 0.6
  term: 36
  rate: 9 / 1200

report:
  title: Loans that go bad (synthetic data)
  case: loan
  event: default
