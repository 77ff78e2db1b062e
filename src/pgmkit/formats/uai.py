"""The model and evidence files of the UAI inference competitions.

A model is its kind, the state counts, the scopes, and then the tables, in which the last variable
of the scope changes fastest. Line breaks mean nothing.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from pgmkit.core.labels import Label, are_numbers_from_zero
from pgmkit.core.model import Model
from pgmkit.formats.draft import Draft, rows_as_text, rows_sum_to_one
from pgmkit.formats.source import Scanner, Source, spells_number

# The specification has no comments, but solvers write these.
_COMMENT = r"#[^\n]*+|//[^\n]*+|c(?<!\Sc)(?!\S)[^\n]*+"
# pyAgrum's first comment follows the first scope of a network, or the node count of a field.
_AS_PYAGRUM_WRITES = re.compile(r"BAYES(?:\s++\d[\d \t]*+){4}#|MARKOV\s++\d++\s*+#\s*+nbr\s++Nodes")
# A few digits can declare any number of states, and each becomes an object in several containers.
_BYTES_PER_STATE = 256
_END = "the end of the file, unless a count is too low"


def read(source: Source) -> Model:
    scanner = Scanner(source, re.sub(_COMMENT, "", source.text))
    kind = scanner.take(r"(MARKOV|BAYES)\b", "MARKOV or BAYES")
    draft = Draft(source, directed=kind.upper() == "BAYES")
    for node in range(_whole(scanner, "the number of variables", least=1)):
        line = scanner.line
        count = _whole(scanner, f"the number of states of variable {node}", least=1)
        source.reserve(_BYTES_PER_STATE * count, line, f"the states of variable {node}")
        draft.declare(node, range(count), line)
    scopes = []
    for _ in range(_whole(scanner, "the number of tables")):
        line, size = scanner.line, _whole(scanner, "the size of a scope")
        scopes.append([_whole(scanner, "a variable of a scope") for _ in range(size)])
        draft.reserve(scopes[-1], line)
    # A comment is no proof of the writer, and pyAgrum's fields do not give their axes' order.
    has_order = any(len(scope) > (2 if draft.directed else 1) for scope in scopes)
    if has_order and _AS_PYAGRUM_WRITES.search(source.text):
        raise source.error(
            scanner.line,
            "The comments above are like pyAgrum's, whose tables do not run in UAI's order. From "
            "pyAgrum, save a network as BIF, or pass a field's factors to pk.markov_network. If "
            "the last variable of each scope does change fastest here, delete the comments.",
        )
    for scope in scopes:
        line, count = scanner.line, _whole(scanner, "the size of a table")
        first_line = scanner.line
        words = scanner.take(rf"(?:\S++\s*+){{0,{min(count, len(source.text))}}}+", "numbers")
        values = source.numbers(words, first_line)
        if len(values) < count:
            raise source.error(
                scanner.line,
                f"Expected the {count} entries of a table, but found the end of the file.",
            )
        draft.add(scope, values, line)
    scanner.take(r"\Z", _END)
    if draft.directed:
        _fall_back_to_markov(draft)
    return draft.finish()


def _whole(scanner: Scanner, expected: str, least: int = 0) -> int:
    line, word = scanner.line, scanner.take(r"\S+", expected)
    if not (spells_number(word) and float(word).is_integer() and float(word) >= least):
        raise scanner.source.error(
            line, f"Expected {expected}, a whole number from {least} up, but found {word:.40}."
        )
    return int(float(word))


def _fall_back_to_markov(draft: Draft) -> None:
    """Files in which evidence has been multiplied into the tables still say BAYES."""
    for table in draft.tables:
        if not rows_sum_to_one(table.values):
            turned = (values.reshape(*values.shape[-1:], -1).T for _, values, _ in draft.tables)
            if all(map(rows_sum_to_one, turned)):
                raise draft.source.error(
                    table.line,
                    "These tables are distributions only if the child changes slowest, as pgmpy "
                    "writes them; in UAI it changes fastest. Save the network with pk.save. To "
                    "read the tables as potentials, change BAYES to MARKOV.",
                )
            draft.directed = False
            draft.source.warnings.append(
                f"The file says BAYES, but the rows of the table on line "
                f"{table.line} are not distributions. "
                "It was loaded as a Markov network."
            )
            return


def read_observations(source: Source) -> dict[int, int]:
    text = re.sub(_COMMENT, "", source.text)
    _refuse_several_samples(source, text)
    scanner = Scanner(source, text)
    # A count and its pairs are an odd number of words, so an even number starts with one more.
    if len(text.split()) % 2 == 0:
        scanner.accept(r"1\s")
    evidence: dict[int, int] = {}
    for _ in range(_whole(scanner, "the number of observed variables")):
        line, node = scanner.line, _whole(scanner, "an observed variable")
        state = _whole(scanner, f"the state of variable {node}")
        if evidence.setdefault(node, state) != state:
            raise source.error(
                line,
                f"Variable {node} is observed in both state {evidence[node]} and state {state}.",
            )
    scanner.take(r"\Z", _END)
    return evidence


def _refuse_several_samples(source: Source, text: str) -> None:
    """A count above that many lines, each a count and its pairs, is several samples."""
    lines = [*filter(None, map(str.split, text.split("\n")))]
    samples = lines[1:]
    is_counted = len(samples) > 1 and lines[0] == [str(len(samples))]
    if is_counted and all(count == f"{len(pairs) / 2:g}" for count, *pairs in samples):
        raise source.error(1, f"Expected one sample of evidence, but the file has {len(samples)}.")


def write(model: Model) -> Iterator[str]:
    order = _file_order(model.nodes)
    number = {node: position for position, node in enumerate(order)}
    state_orders = [*map(_file_order, model.states)]
    factors = order if model.directed else range(len(model.scopes))
    yield "BAYES" if model.directed else "MARKOV"
    yield str(len(order))
    yield " ".join(str(model.cards[node]) for node in order)
    yield str(len(factors))
    for scope in (model.scopes[factor] for factor in factors):
        yield " ".join(map(str, [len(scope), *(number[node] for node in scope)]))
    for factor in factors:
        table = model.tables[factor]
        for axis, node in enumerate(model.scopes[factor]):
            table = table.take(state_orders[node], axis=axis)
        yield f"\n{table.size}"
        yield from rows_as_text(table)


def losses(model: Model) -> list[str]:
    """A warning for each thing that will not come back."""
    are_numbered = all(map(are_numbers_from_zero, (model.nodes, *model.states)))
    is_lost = {
        "UAI holds no names, so nodes and states were numbered from 0 in the model's order.": (
            not are_numbered
        ),
        "UAI holds no labels or positions.": model.appearance,
        "UAI cannot mark the zeros that a fit estimated. To free them in a fit of the loaded "
        "model, pass keep_zeros=False.": model.estimated_zeros,
    }
    return [*filter(is_lost.get, is_lost)]


def _file_order(labels: Sequence[Label]) -> Sequence[int]:
    """Positions in the order to write them: labels that are 0, 1, ... in any order are kept."""
    if are_numbers_from_zero(labels):
        return np.argsort(np.array(labels)).tolist()
    return range(len(labels))
