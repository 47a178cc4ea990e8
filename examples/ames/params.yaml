# What will a house in Ames, Iowa, sell for? Regression on 2,930 sales, with a range for each price.

seed: 195

source:
  path: data/bundled/ames.parquet

target:
  column: sale_price
  task: regression

columns:
  segments: [bldg_type, year_built]
  labels:
    sale_price: sale price
    ms_sub_class: type of dwelling
    ms_zoning: zoning
    lot_area: lot, in square feet
    overall_cond: overall condition
    year_remod_add: year of the last remodelling
    bldg_type: type of building
    mas_vnr_area: masonry veneer, in square feet
    bsmt_exposure: basement exposure
    bsmt_unf_sf: unfinished basement, in square feet
    total_bsmt_sf: basement, in square feet
    first_flr_sf: first floor, in square feet
    second_flr_sf: second floor, in square feet
    gr_liv_area: living area above ground, in square feet
    full_bath: full bathrooms
    half_bath: half bathrooms
    garage_cars: garage, in cars
    garage_area: garage, in square feet
    total_area: area with the basement, in square feet
    finished_area: finished area, in square feet
    porch_area: porches and decks, in square feet
    house_age: age of the house, in years
    remodel_age: years since remodelling

clean: {}

history: {}

features:
  total_area: gr_liv_area + total_bsmt_sf
  finished_area: total_area - bsmt_unf_sf
  porch_area: sum(wood_deck_sf, open_porch_sf, enclosed_porch, three_season_porch, screen_porch)
  bathrooms: full_bath + bsmt_full_bath + (half_bath + bsmt_half_bath) / 2
  house_age: year_sold - year_built
  remodel_age: year_sold - year_remod_add

split:
  # scikit-learn's own split, so that the test rows are those of the ames-textbook example.
  method: random
  test_size: 586
  folds: 5

# Each model learns the logarithm of the price where cross-validation favours that.
models:
  baseline: {kind: baseline}
  linear: {kind: linear}
  tree: {kind: tree}
  forest: {kind: forest, params: {extra_trees: true}}
  mlp: {kind: mlp}
  boosting: {kind: boosting}

tune: {}

select:
  metric: rmse

decision:
  # A high price is no harm to the seller.
  adverse: false
  # The share of prices that `lower` and `upper` should hold.
  coverage: 0.9
