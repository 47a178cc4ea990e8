# Give Me Some Credit (Kaggle, 2011): who will be 90 days late within two years?
# The table may not be passed on. Download cs-training.csv from the competition, then:
#   scoreline init DIR --example gmsc --data cs-training.csv

seed: 42

source:
  path: data/raw/cs-training.csv

target:
  column: SeriousDlqin2yrs
  task: binary
  positive: 1

columns:
  id: [borrower]
  protected: [age]
  # These are codes, not counts.
  special: {late_30: [96, 98], late_60: [96, 98], late_90: [96, 98]}
  labels:
    SeriousDlqin2yrs: serious delinquency within two years
    utilisation: share of unsecured credit used
    late_30: times 30 to 59 days late
    late_60: times 60 to 89 days late
    late_90: times 90 or more days late
    debt_ratio: debt payments over income
    open_credits: open loans and credit lines
    mortgages: real-estate loans
    times_late: times late in all
    monthly_debt: monthly debt payments
    income_per_person: income for each person in the household

clean:
  rename:
    # The first column has no name, and numbers the rows.
    column_1: borrower
    RevolvingUtilizationOfUnsecuredLines: utilisation
    NumberOfTime30-59DaysPastDueNotWorse: late_30
    NumberOfTime60-89DaysPastDueNotWorse: late_60
    NumberOfTimes90DaysLate: late_90
    NumberOfOpenCreditLinesAndLoans: open_credits
    NumberRealEstateLoansOrLines: mortgages
    NumberOfDependents: dependents

history: {}

features:
  times_late: late_30 + late_60 + late_90
  # Where income is unknown, the ratio holds the payments themselves.
  monthly_debt: debt_ratio * coalesce(nullif(monthly_income, 0), 1)
  income_per_person: monthly_income / (dependents + 1)

split:
  method: stratified
  test_size: 0.3
  folds: 5

models:
  baseline: {kind: baseline}
  # The same regression twice. On raw units, scikit-learn's default of 100 steps is not enough.
  logistic_unscaled: {kind: logistic, scale: none, params: {max_iter: 100}}
  logistic_scaled: {kind: logistic, scale: standard, params: {max_iter: 100}}
  # Ranks also tame the extreme ratios, which standardising leaves as they are.
  logistic_ranked: {kind: logistic, scale: rank}
  tree: {kind: tree}
  boosting: {kind: boosting}

tune: {}

select:
  metric: roc_auc

decision:
  # Illustrative: a bad loan loses what ten good ones earn.
  cost_fn: 10
  cost_fp: 1
  action: decline
  adverse: true
