"""Time one peer's summaries. Runs in the peers' environment, without scoreline.

    python benchmarks/related_peers.py PEER CASES

The working folder holds cases.parquet and events.parquet. It gains peer.json, with the seconds of
the calculation alone, and peer.parquet, with one of the summaries for checking.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

VALUES = ("a", "b", "c", "d")
FUNCTIONS = ("sum", "mean", "min", "max", "stddev")
WINDOWS = (7, 30, 90, 180, 365)
SUMMARIES = len(VALUES) * len(FUNCTIONS) * len(WINDOWS)
CHECKED = f"sum_a_{WINDOWS[-1]}"


def featuretools(cases: pd.DataFrame, events: pd.DataFrame) -> tuple[float, pd.Series]:
    import featuretools as ft

    tables = ft.EntitySet("tables")
    tables.add_dataframe(events[["customer"]].drop_duplicates(), "customers", index="customer")
    tables.add_dataframe(events, "events", index="row", make_index=True, time_index="at")
    tables.add_relationship("customers", "customer", "events", "customer")
    tables.add_last_time_indexes()
    features = ft.dfs(
        entityset=tables,
        target_dataframe_name="customers",
        agg_primitives=["sum", "mean", "min", "max", "std"],
        trans_primitives=[],
        features_only=True,
    )
    assert len(features) * len(WINDOWS) == SUMMARIES
    cutoffs = cases[["customer", "applied"]].rename(columns={"applied": "time"})
    seconds = []
    for asked in (cutoffs[:1], cutoffs):
        started = time.perf_counter()
        for days in WINDOWS:
            found = ft.calculate_feature_matrix(
                features, tables, asked, training_window=f"{days} days", include_cutoff_time=False
            )
        seconds.append(time.perf_counter() - started)
    # What a call costs whatever its cases would be multiplied when the time is scaled up.
    return seconds[1] - seconds[0], found["SUM(events.a)"].loc[cases["customer"]]


def getml(cases: pd.DataFrame, events: pd.DataFrame) -> tuple[float, pd.Series]:
    """FastProp. Its time leaves out loading and fitting, and is scaled to as many summaries."""
    import getml
    from getml.feature_learning import FastProp

    getml.engine.launch(
        launch_browser=False,
        allow_push_notifications=False,
        project_directory=tempfile.mkdtemp(dir="."),
    )
    try:
        getml.engine.set_project("benchmark")
        roles = {"join_key": ["customer"], "time_stamp": ["applied"], "target": ["y"]}
        population = getml.DataFrame.from_pandas(cases, "cases", roles)
        roles = {"join_key": ["customer"], "time_stamp": ["at"], "numerical": list(VALUES)}
        peripheral = getml.DataFrame.from_pandas(events, "events", roles)
        model = getml.data.DataModel(population.to_placeholder("cases"))
        model.add(peripheral.to_placeholder("events"))
        for days in WINDOWS:
            model.population.join(
                peripheral.to_placeholder("events"),
                on="customer",
                time_stamps=("applied", "at"),
                memory=getml.data.time.days(days),
            )
        learner = FastProp(
            aggregation=["SUM", "AVG", "MIN", "MAX", "STDDEV"],
            # It adds summaries of its own, and would keep only the best of them all.
            num_features=10 * SUMMARIES,
            loss_function="CrossEntropyLoss",
        )
        pipeline = getml.Pipeline(data_model=model, feature_learners=[learner])
        pipeline.fit(population, {"events": peripheral}, check=False)
        started = time.perf_counter()
        found = pipeline.transform(population, {"events": peripheral})
        seconds = (time.perf_counter() - started) * SUMMARIES / found.shape[1]
        sums = [at for at, one in enumerate(pipeline.features) if 'SUM( t2."a" )' in str(one.sql)]
        return seconds, pd.Series(found[:, sums].max(axis=1))
    finally:
        getml.engine.shutdown()


def main() -> None:
    peer = {"featuretools": featuretools, "getML": getml}[sys.argv[1]]
    cases, events = (pd.read_parquet(f"{name}.parquet") for name in ("cases", "events"))
    cases["applied"] = cases["applied"].astype("datetime64[ns]")
    events["at"] = events["at"].astype("datetime64[ns]")
    seconds, checked = peer(cases[: int(sys.argv[2])], events)
    pd.DataFrame({CHECKED: checked.to_numpy(float)}).to_parquet("peer.parquet")
    Path("peer.json").write_text(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    main()
