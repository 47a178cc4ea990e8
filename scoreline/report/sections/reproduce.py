"""The last section: the data, params and versions behind this page."""

import io

from ruamel.yaml import YAML

from scoreline.core.addresses import with_shown_paths
from scoreline.core.versions import package_versions
from scoreline.report.findings import refit_sentence
from scoreline.report.page import Appendix, Block, Code, Item, Items
from scoreline.report.results import Results
from scoreline.studies import paths


def blocks(results: Results) -> list[Block]:
    params, split = results.params, results.params.split
    versions = [f"{name} {version}" for name, version in package_versions().items() if version]
    related = [
        Item(f"Related table {name}:", f"{params.related_sources[name].label}, SHA-256 {digest}")
        for name, digest in results.refit.related_sha256.items()
    ]
    facts = [
        Item("Data:", params.source.label),
        Item("Its SHA-256:", results.refit.source_sha256),
        *related,
        Item("Seed:", str(params.seed)),
        Item("Split:", f"{split.method}, with {split.folds} folds"),
        Item("Model file:", f"{paths.MODEL_FILE.as_posix()} ({results.refit.champion})"),
        *([Item("Refit:", refit)] if (refit := refit_sentence(results)) else []),
        Item("Versions:", ", ".join(versions)),
    ]
    text = (
        "With this data, these params and these versions, “dvc repro” makes this page again. Its "
        f"figures are in metrics/, and its charts in {paths.REPORT_PLOTS.as_posix()}/."
    )
    return [text, Items(facts), Appendix("params.yaml", [Code(_params(results))])]


def _params(results: Results) -> str:
    """As validated, not as typed: a comment or a URL may hold a secret."""
    content = results.params.model_dump(mode="json", by_alias=True, exclude_unset=True)
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.representer.sort_base_mapping_type_on_output = False
    writer.default_flow_style, writer.width = False, 100
    writer.dump(with_shown_paths(content), text)
    return text.getvalue()
