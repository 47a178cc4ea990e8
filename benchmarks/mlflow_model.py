"""Save a LightGBM model for MLflow to serve. Runs in MLflow's environment, without scoreline.

    python benchmarks/mlflow_model.py TREES LEAVES FOLDER

FOLDER holds train.parquet, with the outcome in `outcome`, and gains `model`.
"""

import sys
from pathlib import Path

import lightgbm
import mlflow
import pandas as pd


def main(trees: str, leaves: str, folder: str) -> None:
    inputs = pd.read_parquet(Path(folder, "train.parquet"))
    outcome = inputs.pop("outcome")
    params = {"objective": "binary", "num_leaves": int(leaves), "verbosity": -1}
    booster = lightgbm.train(params, lightgbm.Dataset(inputs, outcome), int(trees))
    signature = mlflow.models.infer_signature(inputs, booster.predict(inputs))
    path = Path(folder, "model")
    mlflow.lightgbm.save_model(booster, path, signature=signature, pip_requirements=[])


if __name__ == "__main__":
    main(*sys.argv[1:])
