"""The wine table that scikit-learn ships (Forina and others, UCI Machine Learning Repository)."""

from sklearn.datasets import load_wine


def csv_text() -> str:
    wine = load_wine(as_frame=True)
    table = wine.data.assign(cultivar=[f"cultivar {number + 1}" for number in wine.target])
    return table.to_csv(index=False, lineterminator="\n")
