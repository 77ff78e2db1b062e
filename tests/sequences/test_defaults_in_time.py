"""What a two-slice model means when its user says no more than they must."""

import io
import itertools
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracles import Cases
from panels import CHAIN, IN_TIME, panel, table
from verdicts.runs import assert_agrees_but_for_chance

import pgmkit as pk
from pgmkit.cli import main

pytestmark = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")
DEATHS = ["aad", "aaad", "ad", "aaaa"]
BY_SEX = nx.DiGraph([*CHAIN.edges, (("x", 1), ("s", 1))])
WOMEN, MEN = ["aaa"] * 8 + ["aab", "abb"], ["aab"] * 6 + ["aaa"] * 2 + ["abb"] * 2
SEEN = nx.DiGraph([*CHAIN.edges, (("s", 0), ("y", 0)), (("s", 1), ("y", 1))])
CAPTURES = panel(["111"] * 16 + ["101"] * 16 + ["110"] * 24 + ["100"] * 44, "y")


def with_sex(women=WOMEN, men=MEN):
    return panel(women + men).assign(x=lambda rows: np.where(rows["id"] < len(women), "f", "m"))


@pytest.fixture
def forecasts(tmp_path, capsys):
    """P(s = state) at a frame's last row, by every way that there is to ask."""

    def forecasts(fit, frame, state):
        answers = [f.predict_proba(frame, "s") for f in (pickle.loads(pickle.dumps(fit)), fit)]
        found, networks = [], [fit.network]
        frame.to_csv(tmp_path / "rows.csv", index=False)
        for suffix in ("bif", "net", "xmlbif", "xdsl"):
            pk.save(fit.network, path := tmp_path / f"model.{suffix}")
            networks.append(pk.load(path))
            command = ["score", str(path), str(tmp_path / "rows.csv"), "s"]
            assert main([*command, "--sequence", "id", "--time", "t"]) == 0
            found.append(pd.read_csv(io.StringIO(capsys.readouterr().out))[f"s={state}"].iloc[-1])
        answers += [
            pk.CliqueTreeInference(n).predict_proba(frame, "s", **IN_TIME) for n in networks
        ]
        return np.array(found + [answer["s", state].iloc[-1] for answer in answers])

    return forecasts


class TestStatesThatAreNeverLeft:
    def test_the_dead_stay_dead(self, forecasts):
        fit = pk.fit_network(CHAIN, panel(DEATHS), **IN_TIME)
        found = forecasts(fit, panel(["a" + " " * 9 + "."]), "d")
        assert found == pytest.approx(1 - (2 / 3) ** 10) and found[0].round(4) == 0.9827
        assert fit.parameters == 2 and fit.is_identified

    @pytest.mark.parametrize("more", [["a d", "a  a"], ["a.d", "ad."], ["a d d", "a  a"]])
    def test_with_skipped_steps_too(self, more):
        frame = panel(DEATHS + more)
        fit = pk.fit_network(CHAIN, frame, **IN_TIME)
        assert table(fit.network, ("s", 1))[1].tolist() == [0, 1]
        assert fit.score_samples(frame).sum() == pytest.approx(fit.log_likelihood)

    def test_a_state_that_is_seen_to_last_has_a_parameter(self):
        fit = pk.fit_network(CHAIN, panel([*DEATHS, "add"]), **IN_TIME)
        assert fit.parameters == 3
        assert 0 < fit.summary().loc["P(s=a | previous s=d)", "upper"] < 1

    def test_under_every_state_of_another_parent(self):
        frame = with_sex(["aad", "aaa"], ["ad", "aad"])
        fit = pk.fit_network(BY_SEX, frame, given="x", **IN_TIME)
        ahead = panel(["ad .", "ad ."]).assign(x=list("fffmmm"))
        assert fit.predict_proba(ahead, "s")["s", "d"].tolist() == pytest.approx([0, 1, 1] * 2)

    @pytest.mark.parametrize("words", [DEATHS, [*DEATHS, "a.d", "a.a"]])
    def test_with_a_child_that_is_read_at_each_step(self, words):
        frame = panel(words).assign(y=lambda rows: rows.index % 2)
        fit = pk.fit_network(SEEN, frame, **IN_TIME)
        assert table(fit.network, ("s", 1))[1] == pytest.approx([0, 1], abs=1e-9)

    def test_a_state_may_be_seen_to_move_through_its_child(self):
        frame = panel(["a.", "b."] * 2 + ["a", "b"] * 9)
        frame["y"] = frame["s"].fillna(frame["s"].shift().map({"a": "b", "b": "a"}))
        moves = table(pk.fit_network(SEEN, frame, **IN_TIME).network, ("s", 1))
        assert moves == pytest.approx(1 - np.eye(2), abs=1e-4)

    def test_a_prior_a_table_and_a_posterior_have_their_say(self):
        frame, moves = panel(DEATHS), [[0.5, 0.5], [0.3, 0.7]]
        model = pk.bayesian_network(
            {("s", 0): [0.5, 0.5], ("s", 1): moves},
            parents={("s", 1): [("s", 0)]},
            states={node: ["a", "d"] for node in CHAIN},
        )
        for network, row in [
            (pk.fit_network(CHAIN, frame, prior=1, **IN_TIME).network, [0.5, 0.5]),
            (pk.fit_network(model, frame, **IN_TIME).network, moves[1]),
            (pk.network_posterior(CHAIN, frame, **IN_TIME).mean_network(), [0.5, 0.5]),
        ]:
            assert table(network, ("s", 1))[1] == pytest.approx(row)

    def test_later_data_may_show_a_way_out(self):
        first = pk.fit_network(CHAIN, panel(DEATHS), **IN_TIME)
        again = pk.fit_network(first.network, panel(["ada", "add"]), **IN_TIME)
        assert table(again.network, ("s", 1))[1] == pytest.approx([0.5, 0.5])


class TestConstants:
    AHEAD = panel(["a    ."]).assign(x="f")

    @pytest.mark.parametrize("x", [["f", "f"], ["f", None]])
    def test_a_sex_is_not_drawn_anew(self, forecasts, x):
        fit = pk.fit_network(BY_SEX, with_sex(), given="x", **IN_TIME)
        found = forecasts(fit, self.AHEAD.assign(x=x), "b")
        assert found == pytest.approx(1 - (17 / 19) ** 5) and found[0].round(4) == 0.4266

    def test_one_may_be_asked_for(self):
        fit = pk.fit_network(BY_SEX, with_sex(), given="x", **IN_TIME)
        beliefs = fit.predict_proba(panel(["a."]).assign(x=["f", None]), ["x", "s"])
        assert beliefs.iloc[1].tolist() == pytest.approx([1, 0, 17 / 19, 2 / 19])

    def test_the_advice_for_one_that_is_not_given(self):
        with pytest.warns(pk.PgmkitWarning, match="pass given='x'"):
            pk.fit_network(BY_SEX, with_sex(), **IN_TIME)
        with pytest.warns(pk.PgmkitWarning, match="pass given='x'"):
            pk.network_posterior(BY_SEX, with_sex(), **IN_TIME)

    def test_skipped_steps_and_a_first_row_are_as_if_filled_in(self):
        filled = with_sex([*WOMEN, "a.b"], [*MEN, "a.a"])
        expected = pk.fit_network(BY_SEX, filled, given="x", **IN_TIME)
        options = {"given": "x", "marginalize": True, **IN_TIME}
        means = pk.network_posterior(BY_SEX, filled, **options).summary()["mean"]
        for frame in (filled.dropna(), filled.assign(x=filled["x"].where(filled["t"] == 0))):
            fit = pk.fit_network(BY_SEX, frame, given="x", **IN_TIME)
            assert fit.log_likelihood == pytest.approx(expected.log_likelihood)
            assert table(fit.network, ("s", 1)) == pytest.approx(table(expected.network, ("s", 1)))
            assert pk.network_posterior(BY_SEX, frame, **options).summary()["mean"].equals(means)

    def test_a_posterior_needs_one_on_the_first_row_only(self):
        filled = with_sex()
        frame = filled.assign(x=filled["x"].where(filled["t"] == 0))
        found, expected = (
            pk.network_posterior(BY_SEX, rows, given="x", **IN_TIME) for rows in (frame, filled)
        )
        assert found.log_evidence == expected.log_evidence
        assert table(found.mean_network(), ("x", 1)).tolist() == [[1, 0], [0, 1]]

    def test_a_posterior_gains_one_of_its_states_by_an_update(self):
        frame, options = with_sex(), {"given": "x", **IN_TIME}
        women, men = (rows for _, rows in frame.groupby("x"))
        whole, first = (pk.network_posterior(BY_SEX, rows, **options) for rows in (frame, women))
        for both in (
            first.update(men),
            first.combine(pk.network_posterior(BY_SEX, men, **options)),
        ):
            pd.testing.assert_frame_equal(both.summary(), whole.summary())

    def test_an_update_in_which_it_changes_says_what_to_do(self):
        frame, options = with_sex(), {"given": "x", **IN_TIME}
        changing = panel(["aab"]).assign(id=99, x=list("fmm"))
        first = pk.network_posterior(BY_SEX, frame, **options)
        for join in (
            lambda: first.update(changing),
            lambda: first.combine(pk.network_posterior(BY_SEX, changing, **options)),
        ):
            with pytest.raises(pk.PgmkitError, match=r"'x' .* all the rows in one call"):
                join()
        assert pk.network_posterior(BY_SEX, pd.concat([frame, changing]), **options).rows == 63

    def test_a_posteriors_draws_are_judged_without_its_copy(self):
        posterior = pk.network_posterior(BY_SEX, with_sex(), given="x", **IN_TIME)
        draws = pk.sample(posterior, method="gibbs", seed=0)
        assert_agrees_but_for_chance(pk.compare(draws, posterior, alpha=1e-7), least_ess=150)

    def test_one_that_varies_needs_its_skipped_rows(self):
        frame = with_sex([*WOMEN, "a.b"]).assign(x=lambda rows: rows["t"] % 2)
        with pytest.raises(pk.InvalidDataError, match=r"time 1 .* a row for each skipped time"):
            pk.fit_network(BY_SEX, frame.dropna(), given="x", **IN_TIME)
        assert pk.fit_network(BY_SEX, frame, given="x", **IN_TIME).rows == frame["s"].count()

    def test_the_command_line_keeps_one(self, tmp_path, capsys):
        fit = pk.fit_network(BY_SEX, with_sex(), given="x", **IN_TIME)
        model, rows, out = (str(tmp_path / name) for name in ("m.net", "d.csv", "o.net"))
        pk.save(fit.network, model)
        with_sex().to_csv(rows, index=False)
        assert main(["fit", model, rows, out, "--sequence=id", "--time=t", "--prior=1"]) == 0
        assert table(pk.load(out), ("x", 1)).tolist() == [[1, 0], [0, 1]]


def marked_animals(first=((0.0, 1.0), (0.0, 1.0)), later=((1.0, 0.0), (0.4, 0.6))):
    tables = {("s", 0): [0, 1], ("s", 1): [[1, 0], [0.3, 0.7]], ("y", 0): first, ("y", 1): later}
    states = {node: ["dead", "alive"] if node[0] == "s" else ["0", "1"] for node in tables}
    return pk.bayesian_network(tables, parents=dict(SEEN.pred), states=states)


class TestCopies:
    @pytest.mark.parametrize("fixed", [[("y", 0)], ("y", 0), ()])
    def test_those_that_the_model_tells_apart_are_not_tied(self, fixed):
        fit = pk.fit_network(marked_animals(), CAPTURES, hidden="s", fixed=fixed, **IN_TIME)
        assert table(fit.network, ("s", 1))[1, 1] == pytest.approx(0.8, abs=1e-4)
        assert table(fit.network, ("y", 1))[1, 1] == pytest.approx(0.5, abs=1e-4)
        assert fit.parameters == 2

    def test_nor_in_a_posterior(self):
        frame = CAPTURES.assign(n=10)
        options = {"hidden": "s", "fixed": [("y", 0)], "weights": "n", **IN_TIME}
        means = pk.network_posterior(marked_animals(), frame, **options).summary()["mean"]
        assert means["P(s=alive | previous s=alive)"] == pytest.approx(0.8, abs=0.02)
        assert means["P(y=1 | s=alive)"] == pytest.approx(0.5, abs=0.02)
        assert means["P(first y=1 | s=alive)"] == 1

    @pytest.mark.parametrize(
        ("options", "first", "later"),
        [
            ({}, 1 / 2, 1 / 2),
            ({"fixed": [("y", 0)]}, 0.6, 1 / 4),
            ({"prior": {("y", 0): 1}}, 3 / 4, 1 / 4),
            ({"experience": {("y", 1): 6}}, 0.6, 0.46),
            ({"prior": {("y", 0): 1, ("y", 1): 1}}, 1 / 2, 1 / 2),
            ({"fixed": [("y", 0)], "tied": [[("y", 0), ("y", 1)]]}, 0.6, 0.6),
        ],
    )
    def test_a_keyword_tells_them_apart_unless_tied_names_them(self, options, first, later):
        same = [[1, 0], [0.4, 0.6]]
        frame = panel(["100", "110"], "y").assign(s="alive")
        fit = pk.fit_network(marked_animals(same, same), frame, **options, **IN_TIME)
        found = [table(fit.network, ("y", copy))[1, 1] for copy in (0, 1)]
        assert found == pytest.approx([first, later])

    def test_a_keyword_tells_apart_a_copy_that_was_left_out(self):
        graph = nx.DiGraph([*CHAIN.edges, (("s", 0), ("y", 0))])
        frame = panel(["100", "110"], "y").assign(s="alive")
        fit = pk.fit_network(graph, frame, prior={("y", 0): 1, ("y", 1): 2}, **IN_TIME)
        found = [table(fit.network, ("y", copy))[0, 1] for copy in (0, 1)]
        assert found == pytest.approx([3 / 4, 3 / 8])
        shared = pk.fit_network(graph, frame, prior={("y", 0): 1}, **IN_TIME).network
        assert [table(shared, ("y", copy))[0, 1] for copy in (0, 1)] == [1 / 2, 1 / 2]

    def test_one_that_is_left_out_brings_its_arrows(self):
        short = nx.DiGraph([(("x", 0), ("s", 0)), *CHAIN.edges])
        whole = nx.DiGraph([*short.edges, (("x", 1), ("s", 1))])
        frame = with_sex().assign(x=lambda rows: (rows["id"] + rows["t"]) % 2)
        for call in (pk.fit_network, pk.network_posterior):
            found, expected = (call(graph, frame, **IN_TIME).summary() for graph in (short, whole))
            pd.testing.assert_frame_equal(found.sort_index(), expected.sort_index())
        assert set(pk.unroll(short, 3).predecessors(("s", 2))) == {("x", 2), ("s", 1)}


class TestTimes:
    @pytest.mark.parametrize("call", [pk.fit_network, pk.network_posterior])
    @pytest.mark.parametrize(
        ("times", "gap"),
        [
            ([202311, 202312, 202401, 202402], "202312 to 202401"),
            ([17, 260, 301, 995], "301 to 995"),
            ([0, 1, 2, 1000000], "2 to 1000000"),
        ],
    )
    def test_another_unit_is_refused_until_it_is_renumbered(self, call, times, gap):
        frame = panel(["aaab", "abba", "aaaa"])
        with pytest.raises(pk.InvalidDataError, match=f"{gap}. Renumber .* add the empty rows"):
            call(CHAIN, frame.assign(t=frame["t"].map(times.__getitem__)), **IN_TIME)
        moves = call(CHAIN, frame, prior=1, **IN_TIME).summary().loc["P(s=b | previous s=a)"]
        assert moves.get("mean", moves.get("estimate")) == pytest.approx(3 / 9)

    def test_steps_that_are_real_may_be_added(self):
        words = ["aa" + "." * 20 + "b", "ab" + "." * 21 + "a"]
        with pytest.raises(pk.InvalidDataError, match="add the empty rows"):
            pk.fit_network(CHAIN, panel(words).dropna(), prior=1, **IN_TIME)
        fit = pk.fit_network(CHAIN, panel(words), prior=1, **IN_TIME)
        start, moves = table(fit.network, ("s", 0)), table(fit.network, ("s", 1))
        far = np.linalg.matrix_power(moves, 21)[0, 1] * np.linalg.matrix_power(moves, 22)[1, 0]
        assert fit.log_likelihood == pytest.approx(np.log(start[0] ** 2 * moves[0].prod() * far))

    def test_a_panel_with_a_third_of_its_visits_skipped(self):
        rng, moves = np.random.default_rng(0), np.array([[0.8, 0.2], [0.3, 0.7]])
        states = [rng.integers(2, size=1500)]
        for _ in range(5):
            states.append((rng.random(1500) < moves[states[-1], 1]).astype(int))
        frame = panel(np.transpose(states)).sample(frac=2 / 3, random_state=0)
        fit = pk.fit_network(CHAIN, frame, **IN_TIME)
        assert table(fit.network, ("s", 1)) == pytest.approx(moves, abs=0.03)

    @pytest.mark.slow
    def test_a_forecast_far_ahead_neither_warns_nor_moves_the_fit(self, forecasts):
        frame = panel(["aaab", "abba", "aaaa"])
        ahead = pd.concat([frame, pd.DataFrame({"id": [2], "t": [1003]})], ignore_index=True)
        fit = pk.fit_network(CHAIN, ahead, **IN_TIME)
        assert table(fit.network, ("s", 1))[:, 1] == pytest.approx([2 / 7, 1 / 2], abs=1e-6)
        assert forecasts(fit, ahead, "b") == pytest.approx(4 / 11, abs=1e-5)
        posterior = pk.network_posterior(CHAIN, ahead, marginalize=True, **IN_TIME)
        assert posterior.counts["s", 1].tolist() == [[5, 2], [1, 1]]

    def test_impute_gives_the_path_through_every_step(self):
        moves = [[0.0, 0.3, 0.3, 0.4], [0, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]]
        tables = {("s", 0): [1, 0, 0, 0], ("s", 1): moves}
        model = pk.bayesian_network(tables, parents=dict(CHAIN.pred))
        frame, engine = pd.DataFrame({"t": [0, 2], "s": [0, None]}), pk.CliqueTreeInference(model)
        # Summed over the skipped step state 1 is likelier, but no one path to it is.
        assert Cases(model, in_time=True).belief([{}] * 3, "s", 2)[1] == pytest.approx(0.6)
        assert engine.impute(frame, time="t")["s"].tolist() == [0, 3]
        assert "every step" in pk.NetworkFit.impute.__doc__


class TestLabels:
    def test_a_number_beside_its_text_is_refused_until_all_are_text(self):
        frame = panel(["aabb", "abab"]).assign(id=[1, 1, "1", "1", 2, 2, 2, 2])
        fit = pk.fit_network(CHAIN, frame.astype({"id": str}), **IN_TIME)
        assert table(fit.network, ("s", 1))[0] == pytest.approx([1 / 4, 3 / 4])
        for call in (
            lambda: pk.fit_network(CHAIN, frame, **IN_TIME),
            lambda: pk.network_posterior(CHAIN, frame, **IN_TIME),
            lambda: fit.score_samples(frame),
            lambda: pk.CliqueTreeInference(fit.network).predict_proba(frame, "s", **IN_TIME),
        ):
            with pytest.raises(pk.InvalidDataError, match=r"both the text '1' .* dtype=str"):
                call()

    @pytest.mark.parametrize("kind", [int, float, str])
    def test_a_sequence_cannot_go_on_in_an_update(self, kind):
        frame = panel(["ab", "aa"] * 50)
        before, after = (rows for _, rows in frame.groupby("t"))
        after = after.astype({"id": kind})
        first, second = (pk.network_posterior(CHAIN, rows, **IN_TIME) for rows in (before, after))
        for join in (
            lambda: first.update(after),
            lambda: pickle.loads(pickle.dumps(first)).update(after),
            lambda: first.combine(second),
            lambda: second.combine(first),
        ):
            with pytest.raises(pk.InvalidDataError, match=r"in one call, or give .* new labels"):
                join()
        assert pk.network_posterior(CHAIN, frame, **IN_TIME).counts["s", 1].sum() == 100
        assert first.update(after.assign(id=range(100, 200))).counts["s", 0].sum() == 200

    def test_labels_that_start_again_are_new_sequences(self):
        frame = panel(["ab", "aa"])
        twice = pk.network_posterior(CHAIN, frame, **IN_TIME).update(frame)
        assert twice.counts["s", 1].tolist() == [[2, 2], [0, 0]]

    def test_a_lone_series_is_told_to_start_its_times_again(self):
        frame = panel(["abab"]).drop(columns="id")
        first = pk.network_posterior(CHAIN, frame, time="t")
        with pytest.raises(pk.InvalidDataError, match="start their times again"):
            first.update(frame.assign(t=frame["t"] + 4))
        assert first.update(frame).counts["s", 1].tolist() == [[0, 4], [2, 0]]


class TestSummaries:
    @pytest.mark.parametrize("call", [pk.fit_network, pk.network_posterior])
    def test_each_table_is_there_once(self, call):
        frame = panel(["0011", "0110"]).assign(y=list("uvuuvvuv"))
        pairs = list(itertools.product("01", "01")), list(itertools.product("01", "uv"))
        assert set(call(SEEN, frame, **IN_TIME).summary().index) == {
            "P(s=0)",
            "P(s=1)",
            *(f"P(s={now} | previous s={before})" for before, now in pairs[0]),
            *(f"P(y={y} | s={s})" for s, y in pairs[1]),
        }
        assert len(call(SEEN, frame, **IN_TIME).summary()) == 10

    @pytest.mark.parametrize(
        ("words", "expected"),
        [(["aab", "bba"], 4), (["aab", "ba"], None), (["aab" * 30, "bba" * 30], None)],
    )
    def test_degrees_of_freedom_only_where_they_mean_something(self, words, expected):
        assert pk.fit_network(CHAIN, panel(words), **IN_TIME).degrees_of_freedom == expected

    def test_a_wave_that_no_move_enters_has_no_parameters(self):
        graph = nx.DiGraph([*CHAIN.edges, (("wave", 1), ("s", 1))])
        frame = panel(["00", "01", "10", "11"]).assign(wave=lambda rows: rows["t"])
        fit = pk.fit_network(graph, frame, given="wave", **IN_TIME)
        assert (fit.parameters, fit.degrees_of_freedom, fit.is_identified) == (3, 0, True)
