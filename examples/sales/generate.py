"""Synthetic visits to a chain of shops, saved as untidily as a real export. Nobody in it is real.

The constants below are what was planted, so a study of the file can be checked against them.
"""

import numpy as np
import pandas as pd

CUSTOMERS = 2_000
# The change in the log-odds of a purchase, for one more unit of each input.
EFFECTS = {
    "minutos_en_tienda": 0.06,
    "descuento": 0.05,
    "productos_vistos": 0.12,
    "distancia_km": -0.10,
    "numero_de_visita": 0.20,
}
# The same for a visit with an adviser, against one without.
ADVISER_EFFECT = 0.9
# Each says again what another column says.
REDUNDANT = {"segundos_en_tienda": "minutos_en_tienda", "sucursal": "ciudad"}
USELESS = "numero_de_turno"
# Filled in at the till, so only after a purchase.
LEAK = "monto_facturado"
# Rows that the export wrote twice, and visits whose outcome nobody entered.
DUPLICATES, WITHOUT_OUTCOME = 120, 40
BRANCHES = {"Bogotá": "T-BOG", "Medellín": "T-MED", "Cali": "T-CAL", "Cúcuta": "T-CUC"}

_INTERCEPT = -3.2
_WITHOUT_ACCENTS = str.maketrans("áéíóú", "aeiou")


def true_visits(seed: int = 0) -> pd.DataFrame:
    """The visits as they happened, in order of date."""
    random = np.random.default_rng(seed)
    counts = np.minimum(random.geometric(0.33, CUSTOMERS), 10)
    customer = np.repeat(np.arange(CUSTOMERS), counts)
    days = np.concatenate([np.sort(random.choice(540, n, replace=False)) for n in counts])
    size = len(customer)
    minutes = np.round(1 + random.gamma(3, 6, size), 1)
    visits = pd.DataFrame(
        {
            "id_cliente": [f"{number + 1:06d}" for number in customer],
            "fecha": pd.Timestamp("2023-01-01") + pd.to_timedelta(days, unit="D"),
            "ciudad": random.choice(list(BRANCHES), CUSTOMERS, p=[0.4, 0.3, 0.2, 0.1])[customer],
            "sexo": random.choice(["Mujer", "Hombre"], CUSTOMERS)[customer],
            "distancia_km": np.round(random.gamma(2, 2.5, CUSTOMERS), 2)[customer],
            "atencion": random.choice(["Con asesor", "Autoservicio"], size, p=[0.35, 0.65]),
            "minutos_en_tienda": minutes,
            "segundos_en_tienda": np.round(minutes * 60).astype(int),
            "productos_vistos": random.poisson(4, size),
            "descuento": random.choice([0, 5, 7.5, 10, 15, 20, 30], size),
            "numero_de_turno": random.integers(1, 100, size),
            "numero_de_visita": np.concatenate([np.arange(1, n + 1) for n in counts]),
        }
    )
    log_odds = _INTERCEPT + sum(effect * visits[name] for name, effect in EFFECTS.items())
    log_odds += ADVISER_EFFECT * (visits.atencion == "Con asesor")
    visits["compra"] = log_odds + random.logistic(size=size) > 0
    visits[LEAK] = np.round(random.lognormal(11.5, 0.7, size), 2) * visits.compra
    return visits.sort_values(["fecha", "id_cliente"], ignore_index=True)


def csv_text(seed: int = 0) -> str:
    """The visits as the shops' staff typed them."""
    visits, random = true_visits(seed), np.random.default_rng([seed, 1])
    size = len(visits)

    def blanked(cells: pd.Series, spellings: list[str]) -> pd.Series:
        return cells.where(random.random(size) > 0.04, random.choice(spellings, size))

    day_first = visits.fecha.dt.strftime("%d/%m/%Y")
    outcome = _respelt(visits.compra.map({True: "Sí", False: "No"}), random)
    outcome.iloc[random.choice(size, WITHOUT_OUTCOME, replace=False)] = ""
    export = pd.DataFrame(
        {
            "ID Cliente": visits.id_cliente,
            "Fecha": day_first.where(random.random(size) < 0.7, visits.fecha.astype(str)),
            "Ciudad": _respelt(visits.ciudad, random),
            "Sucursal": visits.ciudad.map(BRANCHES),
            "Sexo": blanked(_respelt(visits.sexo, random), [""]),
            "Distancia (km)": blanked(_with_comma(visits.distancia_km, 2), ["", "N/A"]),
            "Atención": _respelt(visits.atencion, random),
            "Minutos en tienda": _with_comma(visits.minutos_en_tienda, 1),
            "Segundos en tienda": visits.segundos_en_tienda,
            "Productos vistos": blanked(visits.productos_vistos.astype(str), ["", "?"]),
            "Descuento": _with_comma(visits.descuento, 1) + " %",
            "Número de turno": visits.numero_de_turno,
            "Monto facturado": ("$ " + _with_comma(visits[LEAK], 2)).where(visits.compra, ""),
            "Compra": outcome,
        }
    )
    rows = np.sort([*range(size), *random.choice(size, DUPLICATES, replace=False)])
    return export.iloc[rows].to_csv(sep=";", index=False, lineterminator="\n")


def _with_comma(numbers: pd.Series, digits: int) -> pd.Series:
    """1234.5 as 1.234,5."""
    return numbers.map(f"{{:,.{digits}f}}".format).str.translate(str.maketrans(",.", ".,"))


def _respelt(labels: pd.Series, random: np.random.Generator) -> pd.Series:
    plain = labels.str.translate(_WITHOUT_ACCENTS)
    spellings = [labels, plain.str.upper(), " " + plain.str.lower() + " "]
    chosen = random.choice(len(spellings), len(labels), p=[0.8, 0.1, 0.1])
    return pd.Series(np.choose(chosen, [cells.to_numpy() for cells in spellings]))
