"""Sensitivity beside a loop of new engines, and the ten best explanations beside the best one."""

import numpy as np
from common import best_time, header, network, observations, row, run, sized, timed

import pgmkit as pk


def question(model):
    leaves = model.get_leaves()
    (evidence,) = observations(model, leaves, [len(leaves) // 2], seed=0)
    target = max(model.get_roots(), key=model.out_degree)
    return target, model.states[target][0], evidence


def answer_after_raising(model, line, target, evidence):
    cpd = model.get_cpds(line.variable)
    context = tuple(
        cpd.state_names[p].index(s) for p, s in zip(cpd.variables[1:], line.given, strict=True)
    )
    column = cpd.values[(slice(None), *context)]
    old, odds = column.copy(), 1.1 * line.value / (1 - line.value)
    value = odds / (1 + odds)
    column *= (1 - value) / (1 - line.value)
    column[cpd.state_names[line.variable].index(line.state)] = value
    answer = pk.CliqueTreeInference(model).query([target], evidence).values[0]
    column[:] = old
    return answer


def sensitivity():
    header("Sensitivity", "Entries", "Seconds", "Loop s, from 60 entries", "Ratio")
    for name in sized(("hepar2", "munin"), ["alarm"]):
        model = network(name)
        target, state, evidence = asked = question(model)
        ours = best_time(lambda m=model, a=asked: pk.CliqueTreeInference(m).sensitivity(*a))
        table = pk.CliqueTreeInference(model).sensitivity(target, state, evidence)
        if name == "munin":
            row(name, f"{len(table):,}", f"{ours:.2f}", "", "")
            continue
        lines = list(table[table["value"] < 1].head(sized(60, 2)).itertuples())
        seconds, found = zip(
            *(timed(answer_after_raising, model, own, target, evidence) for own in lines),
            strict=True,
        )
        np.testing.assert_allclose(found, [own.high for own in lines], atol=1e-9)
        loop = np.mean(seconds) * len(table)
        row(name, f"{len(table):,}", f"{ours:.4f}", f"{loop:.1f}", f"{loop / ours:,.0f}")


def ten_best():
    header("Ten best explanations", "ms", "map_query ms", "Ratio")
    for name in sized(("alarm", "pigs"), ["alarm"]):
        model = network(name)
        engine, evidence = pk.CliqueTreeInference(model), question(model)[2]
        ten = best_time(lambda e=engine, own=evidence: e.explanations(10, evidence=own), 9)
        one = best_time(lambda e=engine, own=evidence: e.map_query(evidence=own), 9)
        row(name, f"{ten * 1e3:.1f}", f"{one * 1e3:.2f}", f"{ten / one:.1f}")


if __name__ == "__main__":
    run(sensitivity, ten_best)
