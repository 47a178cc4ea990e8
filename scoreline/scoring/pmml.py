"""A scorecard as PMML 4.4's Scorecard, with reason codes: dmg.org/pmml/v4-4/Scorecard.html."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from scoreline.core.errors import UserError
from scoreline.core.inputs import Input
from scoreline.core.release import VERSION
from scoreline.model.file import ModelFile
from scoreline.model.reasons import MOST_REASONS
from scoreline.scoring.points_table import (
    FINISHED_INPUTS,
    Attribute,
    PointsTable,
    left_out_of_card,
    moment,
)
from scoreline.scoring.scorer import apart

_NUMBER = {"optype": "continuous", "dataType": "double"}
_LABEL = {"optype": "categorical", "dataType": "string"}
_DATE = {"optype": "ordinal", "dataType": "dateTime"}
_FIELDS = {"number": _NUMBER, "category": _LABEL, "date": _DATE}
_OPERATORS = {"blank": "isMissing", "in": "equal", "=": "equal", "<=": "lessOrEqual"}
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def export_pmml(file: ModelFile) -> str:
    """Its results are named as in scored rows, with a closing _ where an input has that name."""
    card = PointsTable.required(file, "--pmml")
    taken = [item.name for item in card.inputs]
    root = Element("PMML", xmlns="http://www.dmg.org/PMML-4_4", version="4.4")
    about = [f"The model {file.short_hash}.", FINISHED_INPUTS, left_out_of_card(file)]
    header = _add(root, "Header", description=" ".join(filter(None, about)))
    _add(header, "Application", name="scoreline", version=VERSION)
    fields, total = _add(root, "DataDictionary"), apart("points", taken)
    model = _add(
        root,
        "Scorecard",
        modelName=file.champion.name,
        functionName="regression",
        initialScore=card.base,
        # More points mean a lower chance of the event.
        reasonCodeAlgorithm="pointsBelow" if file.policy.adverse else "pointsAbove",
        baselineMethod="mean",
    )
    schema = _add(model, "MiningSchema")
    for item in card.inputs:
        label = file.labels.get(item.name, item.name)
        _add(fields, "DataField", name=item.name, displayName=label, **_FIELDS[item.type])
        _add(schema, "MiningField", name=item.name)
    _add(fields, "DataField", name=total, **_NUMBER)
    _add(schema, "MiningField", name=total, usageType="target")
    _add_outputs(_add(model, "Output"), file, card, taken)
    if card.limits:
        _add(_add(model, "Targets"), "Target", field=total, min=card.limits[0], max=card.limits[1])
    _add_characteristics(_add(model, "Characteristics"), file, card)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add(parent: Element, tag: str, /, **attributes: object) -> Element:
    texts = {name: str(value) for name, value in attributes.items()}
    for text in filter(_NOT_IN_XML.search, texts.values()):
        raise UserError(f"{text!r} holds a control character, which PMML cannot carry.")
    return SubElement(parent, tag, texts)


def _add_characteristics(parent: Element, file: ModelFile, card: PointsTable) -> None:
    if not card.characteristics:
        raise UserError("This scorecard has no inputs, and PMML needs at least one.")
    codes = {one.name: one for one in file.policy.codes.inputs} if file.policy.codes else {}
    for one in card.characteristics:
        name = one.input.name
        usual, blank = (codes[name].usual.code, codes[name].blank.code) if codes else (name, name)
        own = _add(parent, "Characteristic", name=name, baselineScore=one.mean, reasonCode=usual)
        for line in one.attributes:
            code = blank if line.test in ("blank", "=") else usual
            attribute = _add(own, "Attribute", partialScore=line.points, reasonCode=code)
            _add_predicate(attribute, one.input, line)


def _add_predicate(parent: Element, item: Input, line: Attribute) -> None:
    if line.test == "else":
        _add(parent, "True")
        return
    values = [item.levels[at] for at in line.levels]
    # Not an Array, whose quoting has no way to end a label with a backslash.
    if len(values) > 1:
        parent = _add(parent, "CompoundPredicate", booleanOperator="or")
    for value in values or [moment(line.number) if item.type == "date" else str(line.number)]:
        operand = {} if line.test == "blank" else {"value": value}
        _add(parent, "SimplePredicate", field=item.name, operator=_OPERATORS[line.test], **operand)


def _add_outputs(parent: Element, file: ModelFile, card: PointsTable, taken: list[str]) -> None:
    def output(name: str, feature: str, **attributes: object) -> Element:
        return _add(parent, "OutputField", name=apart(name, taken), feature=feature, **attributes)

    # An expression may refer to other outputs, but not to the target itself.
    total = output("total_points", "predictedValue", **_NUMBER).attrib["name"]
    _add_probability(output("probability", "transformedValue", **_NUMBER), card, total)
    for name, steps in card.steps(file).items():
        bins = _add(output(name, "transformedValue", **_LABEL), "Discretize", field=total)
        margins: dict[str, int] = {}
        for value, highest in steps.items():
            shown = str(value).lower() if isinstance(value, bool) else value
            own = _add(bins, "DiscretizeBin", binValue=shown)
            _add(own, "Interval", closure="openClosed", rightMargin=highest, **margins)
            margins = {"leftMargin": highest}
    for rank in range(1, MOST_REASONS + 1):
        output(f"code_{rank}", "reasonCode", rank=rank, **_LABEL)


def _add_probability(parent: Element, card: PointsTable, total: str) -> None:
    """1 / (1 + exp((total - offset) / factor))."""

    def constant(within: Element, number: float) -> None:
        _add(within, "Constant", dataType="double").text = repr(number)

    for function in ("/", "+"):
        parent = _add(parent, "Apply", function=function)
        constant(parent, 1.0)
    ratio = _add(_add(parent, "Apply", function="exp"), "Apply", function="/")
    difference = _add(ratio, "Apply", function="-")
    _add(difference, "FieldRef", field=total)
    constant(difference, card.scale.offset)
    constant(ratio, card.scale.factor)
