"""Models that a person can read whole: a tree, a scorecard, and a glassbox's tables."""

from itertools import groupby

import numpy as np

from scoreline.analysis.explain.read_off import GlassboxCell, TreeNode, TreeRule, TreeRules
from scoreline.analysis.number_text import amount, count, counted, percent
from scoreline.report.drawing.grids import Node, Tree
from scoreline.report.page import Block, Cell, Columns, Figure, Folded, Gallery, Table, Text
from scoreline.report.results import Results
from scoreline.report.sections.choice import introduced
from scoreline.report.sections.scorecard import observed, scorecard_blocks
from scoreline.report.wording import with_class

_DEPTH, _RULES, _TABLES, _CELLS = 3, 40, 60, 30


def blocks(results: Results) -> list[Block]:
    found: list[Block] = []
    trees, tables = results.explained.trees, results.explained.lookup_tables
    first = results.champion if results.champion in trees else next(iter(trees), None)
    for name in sorted(trees, key=lambda name: name != first):
        diagram, rules = (
            Gallery([_diagram(results, name, trees[name])]),
            _rules(results, name, trees[name]),
        )
        if name == first:
            found += [
                *introduced(results, name, "A decision tree"),
                diagram,
                Folded(rules.title, [rules]),
            ]
        else:
            found.append(Folded(f"The diagram and rules of {name}", [diagram, rules]))
    for name, card in tables.scorecards.items():
        found += scorecard_blocks(results, name, card)
    for name, cells in tables.glassboxes.items():
        found += _glassbox(results, name, cells)
    return found


def _result(results: Results, part: TreeRule | TreeNode) -> str:
    named = "" if part.class_name is None else f" {part.class_name}"
    return results.prediction(part.prediction) + named


def _diagram(results: Results, name: str, tree: TreeRules) -> Figure:
    shown = [node for node in tree.nodes if node.depth <= _DEPTH]
    places = {node.id: place for place, node in enumerate(shown)}
    values = np.array([node.prediction for node in shown])
    strengths = (values - values.min()) / (np.ptp(values) or 1)
    colour = results.model_colours[name]
    if results.task.name == "binary":
        colour = list(results.class_colours.values())[1]
    nodes = [
        Node(
            None if node.parent is None else places[node.parent],
            node.condition or "all training rows",
            f"{_result(results, node)} · {count(node.rows)} rows"
            + " ›" * (node.depth == _DEPTH and not node.leaf),
            colour if node.class_name is None else results.class_colours[node.class_name],
            strength,
        )
        for node, strength in zip(shown, strengths, strict=True)
    ]
    caption = (
        f"Read from the left. A box gives its condition, its {results.words.prediction()} and its "
        f"training rows. The tree has {counted(tree.leaves, 'leaf', 'leaves')}"
    )
    caption += "; a branch marked › splits further." if tree.depth > _DEPTH else "."
    return Figure(f"tree_{name}", f"The first splits of {name}", caption, Tree(nodes))


def _rules(results: Results, name: str, tree: TreeRules) -> Table:
    largest = sorted(tree.rules, key=lambda rule: -rule.rows)[:_RULES]
    columns: Columns[TreeRule] = {
        "If": lambda rule: "; and ".join(rule.conditions) or "always",
        "Prediction": lambda rule: _result(results, rule),
        "Training rows": lambda rule: Cell(count(rule.rows), percent(rule.share)),
        "Observed, test": lambda rule: results.prediction(rule.test_observed),
        "Test rows": lambda rule: count(rule.test_rows),
    }
    which = f"The {len(largest)} largest rules" if len(largest) < tree.leaves else "The rules"
    caption = f"See also reports/tables/{name}_rules.csv."
    rules = [rule for rule in tree.rules if rule in largest]
    return Table.of(f"{which} of {name}", rules, columns, caption).out_of(tree.leaves)


def _glassbox(results: Results, name: str, cells: list[GlassboxCell]) -> list[Block]:
    listed = [list(rows) for _, rows in groupby(cells, lambda row: (row.class_name, row.table))]
    listed = sorted((rows for rows in listed if rows[0].table), key=lambda t: -t[0].importance)

    def title(rows: list[GlassboxCell]) -> str:
        return with_class(rows[0].title, rows[0].class_name)

    overview = [[title(rows), count(len(rows)), amount(rows[0].importance, 2)] for rows in listed]
    columns: Columns[GlassboxCell] = {
        "Bin": lambda row: "; ".join(filter(None, [row.bin, row.second_bin])),
        "Adds": lambda row: amount(row.value, 3, "+"),
        "Training rows": lambda row: count(row.train_count),
        "Observed": lambda row: observed(results, row.train_rate, row.train_mean),
    }
    main = [Table.of(title(rows), rows, columns) for rows in listed[:4] if len(rows) <= _CELLS]
    text = (
        f"The model {name} is exactly the sum of {counted(len(listed), 'table')} of one or two "
        f"inputs. All are in reports/tables/{name}_tables.csv."
    )
    every = Table(
        "By size of effect", ["Table", "Cells", "Mean effect on the score"], overview[:_TABLES]
    ).out_of(len(overview))
    shown: list[Block] = [Gallery(main), every]
    if name != results.champion:
        shown = [Folded(f"The main tables of {name}", shown)]
    return [*introduced(results, name, "Lookup tables"), Text(text), *shown]
