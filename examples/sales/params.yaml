# Which shop visits end in a purchase? The table is synthetic: an untidy export in Spanish, with
# repeat customers, doubled rows, decimal commas, two styles of date and blanks.
# scoreline's examples/sales/generate.py makes it, and states what is planted in it.

seed: 42

source:
  path: data/raw/visitas.csv

target:
  column: Compra
  task: binary
  positive: Sí

columns:
  id: [ID Cliente]
  time: Fecha
  # The invoiced amount is known only after a purchase. Take it out of this list, and the run
  # stops and names it: dvc exp run -S 'columns.exclude=[visita_anterior]'
  exclude: [Monto facturado, visita_anterior]
  protected: [Sexo]
  segments: [Ciudad]
  labels:
    compra: purchase
    ciudad: city
    sucursal: branch
    sexo: sex
    distancia_km: distance from home, in km
    atencion: help from an adviser
    minutos_en_tienda: minutes in the shop
    segundos_en_tienda: seconds in the shop
    productos_vistos: products looked at
    descuento: discount, in per cent
    numero_de_turno: queue ticket number
    numero_de_visita: visits so far
    dias_sin_venir: days since the last visit

clean: {}

# From the same customer's rows, up to this one.
history:
  numero_de_visita: count(*)
  visita_anterior: lag(fecha)

features:
  dias_sin_venir: date_diff('day', visita_anterior, fecha)

split:
  # The latest visits are the test rows, and each fold learns from earlier visits only.
  method: time
  test_size: 0.2
  folds: 5

models:
  baseline: {kind: baseline}
  logistic: {kind: logistic}
  tree: {kind: tree}
  forest: {kind: forest}
  boosting: {kind: boosting}

tune: {}

select:
  metric: roc_auc
  prefer: simplicity

decision:
  # Missing a likely buyer costs twice as much as an offer that is wasted.
  cost_fn: 2
  cost_fp: 1
  action: make an offer
  # An offer is no harm to the customer.
  adverse: false

report:
  title: Purchases at shop visits (synthetic data)
  facets: [Ciudad]
