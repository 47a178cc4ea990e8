# Which of three cultivars is a wine made from? 178 Italian wines, as scikit-learn ships them.

seed: 42

source:
  path: data/raw/wine.csv

target:
  column: cultivar
  task: multiclass

columns:
  labels:
    alcalinity_of_ash: alkalinity of the ash
    color_intensity: colour intensity
    od280_od315_of_diluted_wines: absorbance at 280 over 315 nm

clean: {}

history: {}

features: {}

split:
  method: stratified
  test_size: 0.3
  folds: 5

models:
  baseline: {kind: baseline}
  # One model for all three classes at once.
  logistic: {kind: logistic}
  # One yes-or-no model for each class, on two inputs, so that its borders can be drawn.
  one_vs_rest: {kind: logistic, one_vs_rest: true, columns: [alcohol, flavanoids]}
  naive_bayes: {kind: naive_bayes}
  tree: {kind: tree}
  forest: {kind: forest}
  boosting: {kind: boosting}

tune: {}

select:
  metric: log_loss

decision:
  adverse: false
