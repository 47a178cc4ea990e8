# Underfitting, one degree at a time. The table is synthetic: y = x sin x at 100 steps from 0 to 10.

seed: 42

source:
  path: data/raw/curve.csv

target:
  column: y
  task: regression

columns:
  labels:
    y: x sin x

clean: {}

history: {}

features: {}

split:
  method: random
  test_size: 0.25
  folds: 5

# Add a line for degree 7, or 25, and compare its train and test figures.
models:
  degree_1: {kind: polynomial, params: {degree: 1}}
  degree_2: {kind: polynomial, params: {degree: 2}}
  degree_3: {kind: polynomial, params: {degree: 3}}
  degree_4: {kind: polynomial, params: {degree: 4}}

tune: {}

select:
  metric: mse

decision:
  adverse: false

report:
  title: Polynomials on a synthetic curve
