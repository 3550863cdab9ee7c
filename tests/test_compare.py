"""Comparisons with the metadata, and recurrence."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

import dcolbm
from bench import calibration, tables
from dcolbm import InputError
from dcolbm.analysis.sentences import sentences
from dcolbm.data.variables import variable

N = 240
welch = partial(stats.ttest_ind, equal_var=False)
BY_TAXON = {"orientation": "taxa-by-samples", "resamples": 0, "restarts": 1}


@pytest.fixture(scope="module")
def table():
    return tables.log_normal(0, np.eye(3)[np.arange(N) % 3], 1.2, n_taxa=100)


@pytest.fixture(scope="module")
def model(table):
    return dcolbm.fit(table, **BY_TAXON)


def sheet(**columns):
    return pd.DataFrame(columns, pd.Index([f"s{k}" for k in range(N)], name="sample_id"))


def compare(model, columns, **options):
    return dcolbm.compare(model, metadata=sheet(**columns), **{"by": "x"} | options)


def effect(found, level, group=1, value=None):
    rows = found.effects.query("level == @level and group == @group", local_dict={"level": level, "group": str(group)})  # fmt: skip
    return rows[rows["value"] == value].iloc[0] if value else rows.iloc[0]


def log_share(model):
    return np.log2(
        model.shares["taxon_block_1"].astype(float) + 0.5 / model.summary["common_depth"]
    )


def leaning(model, strength, seed=0):
    """Cases, who are likelier to be of type 1."""
    chance = 0.4 + strength * (model.samples["type"] == 1).to_numpy(float)
    return np.where(np.random.default_rng(seed).random(N) < chance, "case", "control")


def test_independent_samples_agree_with_chi_square_and_newcombe(model):
    x, types = leaning(model, 0.15), model.samples["type"]
    found, counts = compare(model, {"x": x}), pd.crosstab(x, types)
    assert found.tests["p_types"][0] == pytest.approx(stats.chi2_contingency(counts).pvalue, 0.3)
    row = effect(found, "type", value="case")
    assert (row["n_in_group"], row["n_samples"]) == (counts[1]["case"], (x == "case").sum())
    both = [each for side in counts.index for each in (counts[1][side], counts.loc[side].sum())]
    np.testing.assert_allclose(
        [row["low"], row["high"]], confint_proportions_2indep(*both), atol=0.01
    )
    assert row["effect"] == pytest.approx(row["mean"] - row["mean_versus"], abs=1e-5)
    adjusted = multipletests(found.effects["p_value"], method="fdr_bh")[1]
    np.testing.assert_allclose(found.effects["q_value"], adjusted, 1e-4)


def test_equal_groups_agree_with_welch_and_pairs_with_the_paired_test(model):
    x, y = np.tile(["after", "before"], N // 2), log_share(model)
    for options, test in (({}, welch), ({"subject": "who"}, stats.ttest_rel)):
        found = compare(model, {"x": x, "who": np.arange(N) // 2}, **options)
        row, theirs = effect(found, "taxon_block"), test(y[::2], y[1::2])
        expected = [*theirs.confidence_interval(), theirs.pvalue]
        np.testing.assert_allclose(
            row[["low", "high", "p_value"]].astype(float), expected, 2e-3, 1e-3
        )
    assert found.tests["compared"][0] == "within subjects"


def test_numbers_agree_with_least_squares_and_kruskal_wallis(model):
    types = model.samples["type"].to_numpy(int)
    x = np.random.default_rng(1).normal(size=N) + 0.25 * (types == 1)
    found = compare(model, {"x": x.round(6)})
    theirs = stats.kruskal(*(x[types == k] for k in (1, 2, 3)))
    assert found.tests["p_types"][0] == pytest.approx(theirs.pvalue, 0.3)
    fit, row = (
        sm.OLS(log_share(model).to_numpy(), sm.add_constant(x)).fit(),
        effect(found, "taxon_block"),
    )
    assert row["effect"] == pytest.approx(fit.params[1], abs=1e-3)
    assert row["high"] - row["effect"] == pytest.approx(1.97 * max(fit.bse[1], fit.HC2_se[1]), 0.02)


@pytest.mark.parametrize(
    ("role", "compared"), [("subject", "between subjects"), ("study", "between studies")]
)
def test_a_subject_or_a_study_counts_once_whatever_its_size(model, role, compared):
    who = np.random.default_rng(0).choice(20, N, p=np.arange(5, 25) / 290)
    found = compare(model, {"x": np.where(who % 2, "b", "a"), "who": who}, **{role: "who"})
    means = log_share(model).groupby(who).mean()
    theirs, row = welch(means[::2], means[1::2]), effect(found, "taxon_block")
    assert row["p_value"] == pytest.approx(theirs.pvalue, 2e-3) and row["n_units"] == 10
    assert list(found.tests.loc[0, ["compared", "n_units"]]) == [compared, 20]


def test_pooling_agrees_with_statsmodels(model):
    study, y = np.arange(N) // 40, log_share(model)
    # In half of the studies the column follows the share, and in the others it does not.
    high = y.groupby(study).rank() > 20
    x = np.where(np.where(study % 2, high, np.arange(N) % 2), "a", "b")
    found = compare(model, {"x": x, "study": study}, study="study")
    sides = y.groupby([study, x]).agg(["mean", "var"]).unstack()
    each, variances = sides["mean"]["a"] - sides["mean"]["b"], sides["var"].sum(axis=1) / 20
    own = found.study_effects.query("level == 'taxon_block' and group == '1' and value == 'a'")
    np.testing.assert_allclose(own["effect"], each, atol=1e-3)
    theirs, row = (
        combine_effects(each.to_numpy(), variances.to_numpy(), "dl"),
        effect(found, "taxon_block"),
    )
    np.testing.assert_allclose([row["i_squared"], row["tau"] ** 2], [theirs.i2, theirs.tau2], 2e-3)
    np.testing.assert_allclose(
        [row["low"], row["high"]], stats.ttest_1samp(each, 0).confidence_interval(), atol=2e-3
    )


def test_a_difference_between_studies_is_no_effect_within_them(model):
    rng, first = np.random.default_rng(0), (model.samples["type"] == 1).to_numpy(bool)
    study = rng.random(N) < np.where(first, 0.9, 0.1)
    columns = {
        "x": np.where(rng.random(N) < np.where(study, 0.85, 0.15), "case", "control"),
        "lab": study,
    }
    naive, within = (compare(model, columns, study=each).tests.iloc[0] for each in (None, "lab"))
    assert naive["p_value"] < 1e-6 and naive["confounded_with"] == "lab"
    assert within["p_value"] > 0.05 and within["compared"] == "within studies"


def test_a_column_that_few_samples_have_is_no_confounder_by_chance(model):
    rng, case = np.random.default_rng(0), np.arange(N) % 2
    # In the dozen samples that have it, it agrees with `x` ten times.
    sparse = np.where(np.arange(N) < 12, np.array(["a", "b"])[case ^ (np.arange(N) < 2)], "")
    columns = {
        "x": np.array(["case", "control"])[case],
        "sparse": sparse,
        "lab": case ^ (rng.random(N) < 0.1),
    }
    assert compare(model, columns).tests["confounded_with"][0] == "lab"


def test_cohorts_of_controls_leave_the_comparison_within_studies(model):
    study = np.arange(N) // 20
    x = np.where(study < 3, leaning(model, 0.5), "control")
    (test,) = compare(model, {"x": x, "study": study}, study="study").tests.itertuples()
    assert (test.compared, test.n_samples) == ("within studies", 60) and "180 samples" in test.note


@pytest.mark.parametrize(
    "name", ["10 cases once, and 40 controls 10 times", "8 studies, with repeated samples"]
)
def test_no_effect_is_seldom_significant(name):
    """`python -m bench.calibration` has the thousand trials. Taken as independent, a third would be."""
    significant, covered = calibration.rates(calibration.DESIGNS[name], 60, effect=0)
    assert significant <= 0.1 and covered.mean() >= 0.93


@pytest.mark.parametrize(
    ("name", "values", "numbers"),
    [
        ("batch", range(1, 13), False),
        ("SeqRun", range(101, 400, 20), False),
        ("plate_no", [3, 7, 12, 40, 41, 90], False),
        ("Lauf", range(1, 13), False),
        ("batch_name", [190312, 190401, 190502, 190611, 190712, 190830], False),
        ("run_date", [190312, 190401, 190502, 190611, 190712, 190830], False),
        ("sequencing_depth", [190312, 190401, 190502, 190611, 190712, 190830], True),
        ("sex", [0, 1], False),
        ("age_at_study", range(20, 60), True),
        ("Subj", [101, 102, 201, 202, 301, 302], False),
        ("host_age", range(20, 60), True),
        ("Nugent_Score", range(11), True),
        ("calprotectin", [3, 7, 12, 40, 41, 90], True),
        ("site_elevation", [3, 7, 12, 40, 41, 90], True),
        ("batch_yield", ["0,5", "1,5", "2,25", "3", "4,5", "NA", "7"], True),
    ],
)
def test_codes_are_categories_and_measurements_numbers(name, values, numbers):
    column = pd.Series(list(map(str, values)) * 3, name=name)
    assert variable(column).is_numbers == numbers
    assert variable(column, not numbers).is_numbers != numbers


def test_metadata_as_people_type_it_gives_the_same(model):
    x = leaning(model, 0.3).astype(object)
    typed = x.copy()
    typed[::7], typed[1::9] = [each.upper() for each in x[::7]], [f" {each} " for each in x[1::9]]
    x[:4], typed[:4] = "", ["Unknown", "-", "not collected", None]
    clean, messy = compare(model, {"x": x}), compare(model, {"X": typed})
    assert messy.tests["n_missing"][0] == 4
    pd.testing.assert_frame_equal(clean.effects.iloc[:, 1:], messy.effects.iloc[:, 1:])
    for distinct in (["AA", "Aa", "aa", "other"], ["++", "+++", "-"]):
        assert list(variable(pd.Series(distinct)).values) == distinct
    assert list(variable(pd.Series([">89", *map(str, range(20, 40))], name="age")).codes[:2]) == [
        -1,
        0,
    ]


def test_a_reference_replaces_the_rest(model):
    x = np.tile(["CD", "UC", "healthy", "healthy"], N // 4)
    found = compare(model, {"x": x}, reference="Healthy")
    alone = compare(model, {"x": np.where(x == "UC", "", x)})
    assert set(found.effects["versus"]) == {"healthy"}
    assert effect(found, "type", value="CD")["low"] == effect(alone, "type", value="CD")["low"]


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"y": 1}, {}, "no column 'x'"),
        ({"x": "a"}, {}, "only 'a'"),
        ({"x": "NA"}, {}, "no usable value"),
        ({"x": [f"id{k}" for k in range(N)]}, {}, "240 categories"),
        ({"x": np.arange(N) % 2}, {"subject": "x"}, "both compared and the --subject"),
        ({"x": np.arange(N) % 2}, {"reference": "healthy"}, "has the category 'healthy'"),
        ({"x": np.arange(N) % 2, "s": np.arange(N)}, {"study": "s"}, "names no studies"),
        ({"x": 1}, {"by": None}, "name columns to compare"),
    ],
)
def test_bad_questions(model, columns, options, words):
    with pytest.raises(InputError, match=words):
        compare(model, columns, **options)


def test_fit_compares_as_compare_does_and_lends_it_its_subjects(cli, table, model, tmp_path):
    table.to_csv(tmp_path / "t.tsv", sep="\t")
    x = np.where(leaning(model, 0.5) == "case", "=1+1", "<b>")
    # Most subjects gave one sample, so the column looks like one of ids.
    sheet(x=x, patient=np.minimum(np.arange(N), 230)).to_csv(tmp_path / "m.csv")
    fit = ["fit", "t.tsv", "--metadata", "m.csv", "--restarts", 1, "--resamples", 0, "-o", "out"]
    assert "no column 'z'" in cli(*fit, "--compare", "x,z", status=1).output
    assert "communities differ with x" in cli(*fit, "--compare", "x", "--subject", "patient").output
    cli("compare", "out", "--by", "x", "-o", "again")
    for name in ("tests.tsv", "effects.tsv"):
        assert (tmp_path / "out" / name).read_text() == (tmp_path / "again" / name).read_text()
    assert (
        json.loads((tmp_path / "again/summary.json").read_text())["options"]["subject"] == "patient"
    )
    assert "\t'=1+1\t" in (tmp_path / "out/effects.tsv").read_text()
    for html in (
        (tmp_path / "out/report.html").read_text(),
        dcolbm.load(tmp_path / "out")._repr_html_(),
    ):
        assert "differ with x" in html and "in &lt;b&gt; against" in html
    assert (
        "holds a model"
        in cli("compare", "out", "--by", "x", "-o", "out", "--overwrite", status=1).output
    )
    cli("cut", "out", "--sample-blocks", 2, "-o", "coarse")
    assert (
        pd.read_csv(tmp_path / "coarse/effects.tsv", sep="\t")
        .query("level == 'block'")["group"]
        .nunique()
        == 2
    )


def test_recurrence_tells_a_shared_type_from_one_study_s_own(model):
    types = model.samples["type"].to_numpy(int)
    study = np.where(types == 3, "a", np.random.default_rng(0).choice(list("abc"), N))
    found = compare(model, {"study": study}, by=None, study="study")
    assert list(found.recurrence["recurs"]) == [True, True, False] and found.tests.empty
    rows = found.types_by_study.set_index(["type", "study"])
    assert (
        rows["n_samples"].unstack().to_numpy().tolist()
        == pd.crosstab(types, study).to_numpy().tolist()
    )
    profiles = model.shares.iloc[:, 1:].groupby([types, study]).mean()
    np.testing.assert_allclose(rows.filter(like="taxon_block").dropna(), profiles, atol=1e-5)
    shared = np.minimum(profiles.loc[1, "a"], profiles.loc[1][1:].mean()).sum()
    assert rows["similarity"][1, "a"] == pytest.approx(shared, abs=1e-5)
    assert rows["recognised"][1].min() > 0.9 and np.isnan(rows["recognised"][3, "a"])


def test_who_drops_out_is_no_change_within_subjects(model):
    """Samples k and k + 3 are of one type, and are one subject's. Type 1 seldom comes back."""
    who, after = np.arange(N) // 6 * 3 + np.arange(N) % 3, np.arange(N) % 6 >= 3
    gone = after & (model.samples["type"] == 1).to_numpy(bool) & (who > 10)
    x = np.where(gone, "", np.where(after, "after", "before"))
    found = compare(model, {"x": x, "who": who}, subject="who")
    assert found.tests["compared"][0] == "within subjects" and found.tests["p_value"][0] > 0.05
    assert effect(found, "type")["effect"] == 0

    age = 20 + who % 3 * 20 + after + who / 100
    assert (
        compare(model, {"x": age, "who": who}, subject="who").tests["compared"][0]
        == "between subjects"
    )


def test_a_steady_change_shows_in_five_subjects(model):
    first = (model.samples["type"] == 1).to_numpy(bool)
    found = compare(model, {"x": first, "who": np.arange(N) // 48}, subject="who").tests.iloc[0]
    assert found["p_value"] < 0.01 and "so few" in found["note"]


def test_stray_values_neither_make_a_difference_nor_hide_one(model):
    for strength, significant in ((0, False), (0.3, True)):
        x = leaning(model, strength).astype(object)
        x[:30] = [f"typo{k}" for k in range(30)]
        assert (compare(model, {"x": x}).tests["p_types"][0] < 0.05) == significant


@pytest.mark.filterwarnings("error")
def test_a_taxon_block_that_a_study_lacks_has_no_effect_there(counts):
    table = pd.DataFrame(counts * (np.arange(60)[:, None] % 3 == np.arange(45) % 3)).add_prefix("s")
    metadata = pd.DataFrame(
        {"id": table.columns, "lab": np.arange(45) % 3, "x": np.arange(45) % 7 < 3}
    )
    found = dcolbm.fit(table, metadata=metadata, compare="x", study="lab", **BY_TAXON).comparison
    shares = found.effects[found.effects["level"] == "taxon_block"]
    assert len(shares) and (shares["effect"] == 0).all() and shares["p_value"].isna().all()


def test_subjects_are_one_however_they_are_spelt(model):
    who = [(f"{k // 4}", f"{k // 4}.0", f"P{k // 4}", f"p{k // 4}")[k % 4] for k in range(N)]
    found = compare(model, {"x": np.arange(N) // 4 % 2, "who": who}, subject="who")
    assert found.tests["n_units"][0] == N // 2
    with pytest.raises(InputError, match="does not tell two subjects apart"):
        compare(model, {"x": np.arange(N) % 2, "who": ""}, subject="who")


def test_the_healthy_are_not_left_out_because_only_patients_have_flares(model):
    healthy = (model.samples["type"] == 1).to_numpy(bool)
    who, flare = np.arange(N) // 6 * 3 + np.arange(N) % 3, np.arange(N) % 6 >= 3
    x = np.where(healthy, "healthy", np.where(flare, "flare", "remission"))
    found = compare(model, {"x": x, "who": who}, subject="who", reference="healthy")
    assert found.tests["compared"][0] == "between subjects" and found.tests["p_value"][0] < 1e-6
    assert effect(found, "type", value="flare")["effect"] == -1


def test_two_studies_show_their_common_effect_or_that_they_disagree(model):
    study, case = np.arange(N) // 120, leaning(model, 0.4) == "case"
    found = compare(
        model, {"x": case, "opposed": case ^ study, "study": study}, by="x,opposed", study="study"
    )
    assert effect(found, "type")["common_q_value"] < 0.001 < effect(found, "type")["p_value"]
    (_, agreeing), (_, opposed), _ = sentences(found)
    assert any(each.startswith("Type 1, in False against True") for each in agreeing)
    assert any("The studies disagree on type 1" in each for each in opposed)


def test_an_update_is_not_lost_for_a_column_s_sake(model, table, tmp_path, caplog):
    options = {"metadata": sheet(x="control"), "compare": "x", "report": False, **BY_TAXON}
    dcolbm.fit(table, tmp_path / "out", earlier=model, **options)
    assert "No comparison was made" in caplog.text and (tmp_path / "out/samples.tsv").exists()
    with pytest.raises(InputError, match="only 'control'"):
        dcolbm.fit(table, **options)
