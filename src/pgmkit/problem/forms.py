"""Reading ``cpds=``: which tables have a form, and what that asks of the graph."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pgmkit.cpds.form import Form
from pgmkit.errors import InvalidModelError
from pgmkit.problem.specification import Specification

MEASURED = "measured"  # the one state of a numeric node


def with_forms(model: Specification, cpds: Any) -> Specification:
    """A form that is named for one member of a tie speaks for all."""
    if not cpds:
        return model
    if not (
        model.directed
        and isinstance(cpds, Mapping)
        and all(isinstance(f, Form) for f in cpds.values())
    ):
        raise InvalidModelError(
            "cpds takes a dict from nodes of a DAG to forms, such as {'y': pk.Logit('x')}."
        )
    ties, count = model.tie_of, len(model.names)
    by_tie: dict[int, Form] = {}
    for key, form in cpds.items():
        for factor in model.find([key])[-1 if form.is_in_continuous_time else 0 :]:
            if by_tie.setdefault(ties[factor], form) != form:
                raise InvalidModelError(f"cpds gives the table of {key!r} two different forms.")
    forms = {factor: by_tie[tie] for factor, tie in enumerate(ties) if tie in by_tie}
    scopes, states, supplied = list(model.scopes), dict(model.states), dict(model.supplied)
    causes = {model.name_of(parent) for parents in model.parents for parent in parents}
    for factor, form in forms.items():
        name, kind = model.name_of(factor), type(form).__name__
        if name in model.given or factor in model.fixed:
            raise InvalidModelError(f"{name!r} is given or fixed, so it cannot also be a {kind}.")
        if form.is_numeric:
            is_always = all(getattr(forms.get(v), "is_numeric", False) for v in model.copies[name])
            if name in causes or name in model.hidden or not is_always:
                raise InvalidModelError(
                    f"A {kind} node is a numeric column, at every step, and has no children. "
                    f"{name!r} is not. To let a measurement act on others, use it as a covariate."
                )
            states[name] = (MEASURED,)
        if form.is_in_continuous_time:
            if factor < count or factor - count not in scopes[factor]:
                raise InvalidModelError(
                    f"Rates needs time=, and the edge from {(name, 0)!r} to {(name, 1)!r}."
                )
            # The moves are then the table's last two axes.
            others = [v for v in model.parents[factor] if v != factor - count]
            scopes[factor] = (*others, factor - count, factor)
        if form.is_numeric or form.is_in_continuous_time:
            supplied.pop(factor, None)
    return replace(model, scopes=tuple(scopes), states=states, supplied=supplied, forms=forms)
