"""What a figure or a quotation is, and when a text holds it."""

import pytest

from autoagent.proof.claims.citations import key_of
from autoagent.proof.claims.passages import markdown_passages
from autoagent.proof.claims.texts import Text
from autoagent.proof.claims.tracer import Deliverable, Tracer

A, B = "https://a.example/1", "https://b.example/2"


def traced(text, first, second="Nothing here.", printed=""):
    read = {key_of(A): [Text(A, first)], key_of(B): [Text(B, second)]}
    texts = [*read[key_of(A)], *read[key_of(B)], Text("step 3", printed, "output", 3)]
    tracer = Tracer(texts, lambda address: read.get(key_of(address)))
    return tracer.trace([Deliverable("out.md", markdown_passages(text))])


def statuses(*args, **options):
    return [claim.status for claim in traced(*args, **options)]


@pytest.mark.parametrize(
    ("source", "right", "wrong"),
    [
        ("268.3 million", "about 268 million", "268.3 billion"),
        ("268.3 million", "over 260 million", "286.3 million"),
        ("$268.3m", "nearly $270 million", "$268.3"),
        ("412.6 million euros", "412,6 Mio. €", "412,6 Mrd. €"),
        ("412,600,000", "4.126亿", "4.126万"),
        ("4億1260万円", "412.6 million yen", "41.26 million yen"),
        ("1.840 Stück, die mit der Bahn und dem Rad kamen", "1,840", "1.84"),
        ("1\u202f840,5", "1'840.5", "18,405"),
        ("12,34,567", "12.3 lakh", "12.3 crore"),
        ("171 T€", "171.000 €", "171 Mio. €"),
        ("38.4 per cent", "38%", "38.9%"),
        ("£0.5295", "52.95p", "25.95p"),
        ("0,45 Euro", "45 Cent", "45 Euro"),
        ("45 Euro", "4500 Cent", "45 Cent"),
        ("38 people", "38 people", "38%"),
        ("1,840 kWh", "1.84 MWh", "1.84 kWh"),
        ("5.2 million tonnes", "5.2 Mt", "5.2 kt"),
        ("3 to 5 million", "3 million", "3 billion"),
        ("six million", "6 million", "6 billion"),
        ("ein Viertel", "25 %", "35 %"),
        ("三成", "30%", "40%"),
        ("2.5 × 10^6", "2.5 million", "25 million"),
        ("In millions:\n\n| Acme | 412.6 |", "412.6 million", "412.6 billion"),
    ],
)
def test_a_figure_matches_at_its_precision_across_scales_and_spellings(source, right, wrong):
    found = [statuses(f"It was {figure}.", f"It was {source}.") for figure in (right, wrong)]
    assert found == [["sourced"], ["untraced"]]


@pytest.mark.parametrize(
    "text",
    [
        "On 31 March 2024, 2024-03-31, March 31st, 31.03.2024 and 2024年3月31日, at 14:30.",
        "## 2.1 The top 50\n\n14. See page 45, Table 17 and § 23.",
        "Version 3.11, v2.14.1, GPT-4.5, COVID-19, the 1990s and `limit = 500`.",
        "We saw 3 firms in 12 towns, per 100,000 people, and are 100% done. Call +49 30 1234567.",
        "```\nwait(900)\n```\n\n![Sales of 512 units](chart_14.png)",
        'The "cold chain" of "The Future Of Heat Pumps Report" could say "thanks for all you do".',
        "Die Werte gelten für die Altersgruppe 35 bis 44.",
        "| No. | Name |\n|---|---|\n| 17 | Acme |",
    ],
)
def test_what_only_looks_like_a_claim_is_none(text):
    assert traced(text, "Revenue was 268.3 million.") == []


@pytest.mark.parametrize(
    "text",
    [
        "It was 268.3 ([x]({})).",
        "It was 268.3. [x]({}) Then it fell.",
        "It was 268.3. It then fell ({}).",
        "It was 268.3 [1].\n\n[1]: {}",
        "It was 268.3.[^a]\n\n[^a]: {}",
        "It was 268.3 [2].\n\n## Sources\n1. None\n2. [x]({})",
        "收入为268.3【1】。\n\n[1] 年报：{}\n[2] 其他",
        "| Firm | Revenue | Source |\n|---|---|---|\n| Acme | 268.3 | {} |",
        "- It was 268.3\n- It fell\n\nSource: <{}>",
    ],
)
def test_a_figure_must_be_in_the_source_that_it_cites(text):
    right, wrong = (traced(text.format(url), "It was 268.3.") for url in (A, B))
    assert [(claim.status, claim.miscited) for claim in right + wrong] == [
        ("sourced", False),
        ("untraced", True),
    ]


@pytest.mark.parametrize(
    ("text", "right", "wrong", "how"),
    [
        ("It rose from 240 to 300, up {}%.", "25", "31", "(300 − 240) ÷ 240"),
        ("It rose from 240 to 300, a gain of {}.", "60", "66", "300 − 240"),
        ("Of 300 shops, 240 ({}%) are open.", "80", "85", "240 ÷ 300"),
        ("They have 240 and 300, or {} together.", "540", "450", "240 + 300"),
        ("It costs 240 a month, or {} a year.", "2,880", "2,280", "240 × 12"),
        ("|A|B|\n|-|-|\n|x|240|\n|y|300|\n|z|17|\n|Total|{}|", "557", "575", "240 + 300 + 17"),
    ],
)
def test_one_sum_of_traced_figures_is_computed(text, right, wrong, how):
    source = "There were 240, then 300. Later: 17."
    [good], [bad] = (
        [claim for claim in traced(text.format(figure), source) if claim.status != "sourced"]
        for figure in (right, wrong)
    )
    assert (good.status, good.excerpt, bad.status) == ("computed", how, "untraced")


@pytest.mark.parametrize(
    ("source", "text", "right", "wrong"),
    [
        (
            "Grants were €1,844,000 (last year €2,054,000).",
            "Grants fell by {}% to €1.84 million.",
            "10",
            "16",
        ),
        (
            "It was −41.8 °C, and 41.5 °C.",
            "Between −41.8 °C and 41.5 °C lies a gap of {} degrees.",
            "83.3",
            "38.3",
        ),
        (
            "The plan costs $5.8 trillion.",
            "It costs $5.8 trillion over 2025–2034.\n\nThat averages about ${} billion a year.",
            "580",
            "850",
        ),
        (
            "Rates: 28.8% and 43.6%.",
            "The rate went from 28.8% to 43.6%, up {} points.",
            "14.8",
            "18.4",
        ),
        (
            "Clean days rose by 3.9 percentage points.",
            "Clean days rose by {} points.",
            "3.9",
            "9.3",
        ),
        ("Fines go up to fünfhunderttausend Euro.", "Fines go up to {} Euro.", "500,000", "50,000"),
        ("It cost between 80 and 100,000.", "It cost at least {}.", "80,000", "8,000"),
        ("Die Miete sinkt um 15 vom Hundert.", "Rent falls by {}%.", "15", "51"),
        ("Ponce has 3.43.", "|Town|Per thousand jobs|\n|-|-|\n|Ponce|{}|", "3.43", "3.34"),
        ("It ran 1 *billion* times.", "It ran {} times.", "1 billion", "1 million"),
        ("Grain: 14130亿斤.", "The harvest was {} million tonnes.", "706.5", "760.5"),
        ("Holidays last 27 days. See § 38.", "Holidays last {} days.", "27", "38"),
    ],
)
def test_a_figure_worked_out_as_writers_do_is_traced_and_a_wrong_one_is_not(
    source, text, right, wrong
):
    untraced = [
        sum(claim.status == "untraced" for claim in traced(text.format(figure), source))
        for figure in (right, wrong)
    ]
    assert untraced == [0, 1]


def test_a_printed_fraction_is_a_percentage():
    [claim] = traced("The margin is 38.4%.", "", printed="margin 0.38417")
    assert (claim.status, claim.source, claim.step) == ("computed", "step 3", 3)


def test_a_slip_is_not_saved_by_the_same_number_elsewhere():
    source = "Of the tenants, 34% found the heating too costly." + " Filler." * 80 + " Rain: 43%."
    [claim] = traced("43% of tenants found their heating costly.", source)
    assert (claim.status, claim.excerpt[slice(*claim.mark)]) == ("untraced", "34%")


@pytest.mark.parametrize(
    ("quotation", "status"),
    [
        ("“Demand for heat-pumps has never been stronger,”", "sourced"),
        ("« demand for heat pumps … stronger than [it is] now »", "sourced"),
        ("„demand for heat pumps has never been weaker“", "untraced"),
        ('"we will double our sales by June"', "untraced"),
        ("'prices will double'", "untraced"),
        ("“demand for heat pumps has … been stronger”", "untraced"),
        ("“热泵的需求从未如此旺盛”", "sourced"),
        ("“热泵的需求从未如此低迷”", "untraced"),
    ],
)
def test_a_quotation_must_be_word_for_word(quotation, status):
    source = "*Demand* for [heat pumps](/x) has never\nbeen stronger than now. "
    source += "热泵的需求，从未如此旺盛。"
    assert statuses(f"She said {quotation} last week.", source) == [status]


def test_a_slip_is_not_excused_by_the_same_number_in_another_row():
    printed = "city rent rooms size\nOslo 910 14 63\n" + "Bern 800 15 70\n" * 30 + "Riga 450 13 36"
    table = "| City | Rent | Rooms | Size |\n|---|---|---|---|\n| Oslo | 910 | 14 | {} |"
    found = [statuses(table.format(size), "Flats.", printed=printed)[-1] for size in (63, 36)]
    assert found == ["computed", "untraced"]


def test_a_figure_may_be_worked_out_from_one_in_the_goal():
    texts = [Text("the goals", "My heating bill is 1,200 euros.", "goals")]
    texts.append(Text(A, "A tenant may cut the bill by 15%."))
    said = markdown_passages("You may cut it by 15% of the bill, which is 180 euros.")
    claims = Tracer(texts, lambda _: None).trace([Deliverable(None, said)])
    assert [claim.status for claim in claims] == ["sourced", "computed"]
