# House prices in Ames, Iowa, as courses teach regression: four inputs, a forest and a grid.

# The course's split is train_test_split(train_size=0.8, random_state=195).
seed: 195

source:
  path: data/bundled/ames.parquet

target:
  column: sale_price
  task: regression

columns:
  labels:
    sale_price: sale price
    full_bath: full bathrooms
    half_bath: half bathrooms
    second_flr_sf: second floor, in square feet
    overall_cond: overall condition

clean: {}

history: {}

features: {}

split:
  method: random
  test_size: 586
  folds: 5

# Quantities are standardised, and the condition loses its alphabetically first level.
models:
  baseline: {kind: baseline}
  forest:
    kind: forest
    columns: [full_bath, half_bath, second_flr_sf, overall_cond]
    scale: standard
    drop_first: true
    log_target: false
    params: {n_estimators: 10, min_samples_leaf: 2, random_state: 12345}

tune:
  # 432 points. Each is kept with several metrics, and their spread over the folds.
  forest_grid:
    kind: forest
    columns: [full_bath, half_bath, second_flr_sf, overall_cond]
    scale: standard
    drop_first: true
    log_target: false
    params: {n_estimators: 10}
    search: grid
    exhaustive: true
    space:
      max_depth: [2, 3, 4]
      max_features: [1, 2, 3, 4]
      min_samples_split: [2, 3, 4, 5, 6, 7]
      min_samples_leaf: [2, 3, 4, 5, 6, 7]

select:
  metric: rmse

decision:
  # A high price is no harm to the seller.
  adverse: false
