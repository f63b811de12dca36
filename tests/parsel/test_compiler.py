import subprocess
import sys
from pathlib import Path

import pytest

from intercode_hf import InterCodeError, compile_parsel
from intercode_hf.errors import InputError
from intercode_hf.parsel.solver import UnsolvedError

SHIFT = """\
shift_length(start, end): Time worked between two "HH:MM" readings, as "H:MM". An earlier end is on the next day.
"09:15", "17:00" -> "7:45"
"22:30", "01:00" -> "2:30"
    to_minutes(reading): Minutes since midnight for an "HH:MM" string.
    "01:05" -> 65
    as_clock(minutes): Write a count of minutes as hours, a colon and two-digit minutes.
    125 -> "2:05"
"""
BASKET = """\
A basket is a list of (unit_price, quantity) pairs. Prices are whole cents.
#*#*#
basket_total(basket) -> cents: Cost of all lines minus the bulk saving.
[(200, 1), (50, 10)] -> 650
[] -> 0
    line_cost(line): Unit price times quantity.
    (30, 3) -> 90
    bulk_saving(basket): Add up a tenth, rounded down, of the cost of each line with ten or more units.
        line_cost
"""
NESTING = """\
nesting(value): 0 for anything that is not a list; for a list, one more than the deepest of its items.
7 -> 0
[1, [2, []]] -> 3
    deepest(items): The largest nesting among the items, or 0 when there are none.
    [[], 4] -> 1
        nesting
"""
RIGHT = {
    "shift_length": "return as_clock((to_minutes(end) - to_minutes(start)) % 1440)",
    "to_minutes": "    hours, minutes = map(int, reading.split(':'))\n    return 60 * hours + minutes\n\nprint(1)",
    "as_clock": "Here:\n```python\ndef as_clock(minutes):\n    return f'{minutes // 60}:{minutes % 60:02}'\n```",
    "basket_total": "return sum(map(line_cost, basket)) - bulk_saving(basket)",
    "line_cost": "return math.prod(line)",
    "bulk_saving": "return sum(line_cost(line) // 10 for line in basket if line[1] >= 10)",
    "nesting": "return 1 + deepest(value) if isinstance(value, list) else 0",
    "deepest": "return max(map(nesting, items), default=0)",
}
WRONG = ["return 0", "return None", "return 1 / 0", "I cannot.", "return (", "return sys.exit()", "return []"]
DOUBLE = "double(n): Twice n.\n2 -> 4\n-3 -> -6\n"


def mostly_wrong(scripted, misses=7):
    wrong = WRONG + [f"return -{number}" for number in range(1, misses - 6)]
    return scripted(**{name: [*wrong, body] for name, body in RIGHT.items()})


def value(module, expression):
    """Our own scripted bodies may run outside a sandbox."""
    Path("compiled.py").write_text(f"{module}\nprint(repr(({expression})))")
    return subprocess.run([sys.executable, "compiled.py"], capture_output=True, text=True, check=True).stdout.strip()


@pytest.mark.parametrize(
    ("outline", "assertions", "unseen", "expected"),
    [
        (SHIFT, 4, "shift_length('23:59', '00:01')", "'0:02'"),
        (BASKET, 3, "basket_total([(10, 20), (5, 1)])", "185"),
        (NESTING, 3, "nesting([[[[]]]])", "4"),
    ],
    ids=["shift", "basket", "nesting"],
)
def test_the_examples_compile_from_mostly_wrong_bodies(scripted, outline, assertions, unseen, expected):
    module = compile_parsel(outline, mostly_wrong(scripted))
    assert module.count("\nassert ") == assertions
    assert value(module, unseen) == expected


def test_the_module_is_readable_and_the_same_in_each_sandbox(scripted, sandbox):
    module = compile_parsel(BASKET, mostly_wrong(scripted), sandbox=sandbox)
    assert module.startswith(
        "import math\n\n\n# Unit price times quantity.\ndef line_cost(line):\n    return math.prod"
    )
    assert module.index("def bulk_saving") < module.index("def basket_total")
    assert module.endswith("assert basket_total([(200, 1), (50, 10)]) == 650\nassert basket_total([]) == 0\n")


def test_a_request_shows_the_header_and_direct_helpers_but_no_constraint_or_body(scripted):
    model = mostly_wrong(scripted)
    compile_parsel(BASKET, model)
    assert all(prompt.startswith("A basket is") for prompt in model.prompts)
    assert not any(text in prompt for prompt in model.prompts for text in ("650", "90", "math.prod"))
    prompt = next(prompt for prompt in model.prompts if model.kind(prompt) == "bulk_saving")
    assert "line_cost(line): Unit price times quantity." in prompt
    assert "basket_total" not in prompt


def test_widening_keeps_earlier_samples(scripted):
    model = mostly_wrong(scripted, misses=20)
    compile_parsel(SHIFT, model)
    assert len(model.prompts) == 3 * 32


def test_failure_names_the_constraint_and_shows_the_closest_attempt(scripted):
    model = scripted(double=["return 1 / 0", "return n + 2", "return 0"])
    with pytest.raises(UnsolvedError) as raised:
        compile_parsel(DOUBLE, model)
    assert "constraint of double on line 3: double(-3) should be -6, but returned -1." in str(raised.value)
    assert str(raised.value).endswith("passes 1 of 2:\n\n# Twice n.\ndef double(n):\n    return n + 2")
    assert len(model.prompts) == 64


def test_the_budget_of_samples_is_kept(scripted):
    model = mostly_wrong(scripted, misses=100)
    with pytest.raises(UnsolvedError, match="budget of 30 samples"):
        compile_parsel(NESTING, model, budget=30)
    assert (model.count("nesting"), model.count("deepest")) == (15, 15)


def test_sampling_stops_when_the_time_is_spent(scripted):
    model = scripted(double="while True: pass\nreturn n")
    with pytest.raises(UnsolvedError, match=r"hit the time limit.*short of time"):
        compile_parsel(DOUBLE, model, seconds=0.05, timeout=0.1)
    assert len(model.prompts) == 8


def test_a_model_that_writes_no_code_is_told_apart(scripted):
    with pytest.raises(UnsolvedError, match="no usable body for double"):
        compile_parsel(DOUBLE, scripted(double="Sorry."))


def test_equality_is_plain(scripted):
    with pytest.raises(UnsolvedError, match="should be '1', but returned 1"):
        compile_parsel("one(): One, as text.\n-> '1'", scripted(one="return 1"))


def test_a_constraint_may_pass_one_function_to_another(scripted):
    outline = "main(n): Twice.\n1 -> 2\n  twice(f, n): f(f(n)).\n  step, 1 -> 3\n  lambda n: -n, 1 -> 1\n"
    outline += "  step(n): Next.\n  1 -> 2"
    model = scripted(main="return step(n)", twice="return f(f(n))", step="return n + 1")
    assert value(compile_parsel(outline, model), "twice(step, 5)") == "7"


def test_the_seed_decides_among_bodies_that_pass(scripted):
    def compiled(seed):
        return compile_parsel(DOUBLE, scripted(double=[f"return 2 * n + 0 * {k}" for k in range(8)]), seed=seed)

    modules = [compiled(seed) for seed in range(5)]
    assert len(set(modules)) > 1
    assert compiled(3) == modules[3]


def test_a_body_that_would_break_a_solved_function_is_passed_over(scripted):
    outline = "main(n): Square.\n2 -> 4\n  odd(n): Oddness.\n  3 -> 1"
    clashing = "from math import pow\ndef main(n):\n    return pow(n, 2)"
    with pytest.raises(UnsolvedError, match="the whole module raised TypeError"):
        compile_parsel(outline, scripted(main=clashing, odd="return pow(n, 1, 2)"))
    model = scripted(main=[clashing] * 8 + ["return n * n"], odd="return pow(n, 1, 2)")
    assert value(compile_parsel(outline, model), "main(3), odd(5)") == "(9, 1)"


def test_autofill_writes_a_function_that_a_body_calls(scripted):
    model = scripted(double="return add(n, n)", autofill=["def add(a, b): return a - b", "def add(a, b): return a + b"])
    with pytest.raises(UnsolvedError, match="NameError"):
        compile_parsel(DOUBLE, model)
    assert model.count("autofill") == 0
    assert value(compile_parsel(DOUBLE, model, repairs=["autofill"]), "add(3, double(2))") == "7"
    assert "return add(n, n)" in model.prompts[-1]


def test_expansion_gives_a_hard_function_helpers(scripted):
    too_many = "\n".join(f"h{number}(n): Helps." for number in range(4))
    model = scripted(
        double=["return 0"] * 8 + ["return add(n, n)"] * 8,
        expansion=[too_many, "1. `add(a, b): The sum.`"],
        add=["return a * b", "return a + b"],
    )
    assert "# The sum.\ndef add(a, b):" in compile_parsel(DOUBLE, model, repairs=["expand"], max_samples=8)


def test_backtracking_replaces_helpers_that_pass_weak_constraints(scripted):
    outline = "main(n): Twice the square.\n3 -> 18\n  double(n): Twice.\n  2 -> 4\n  square(n): Squared.\n  2 -> 4"
    weak = [f"return 4 + 0 * {number}" for number in range(7)]

    def model():
        return scripted(main="return double(square(n))", double=[*weak, "return 2 * n"], square=[*weak, "return n * n"])

    with pytest.raises(UnsolvedError):
        compile_parsel(outline, model())
    module = compile_parsel(outline, model(), repairs=["backtrack"])
    assert (value(module, "main(5)"), module.count("assert")) == ("50", 3)


def test_repairs_that_do_not_help_end_in_the_plain_error(scripted):
    model = scripted(main="return gone(n)", double="return 2 * n", expansion="aid(n): Aids.", aid="return 1")
    outline = "main(n): Hard.\n1 -> 5\n  double(n): Twice.\n  2 -> 4"
    with pytest.raises(UnsolvedError, match="constraint of main on line 2"):
        compile_parsel(outline, model, repairs=["autofill", "expand", "backtrack"])


def test_agreement_outvotes_a_wrong_test_and_ignores_constants(scripted):
    tests = "```python\nassert double(1) == 2\nassert double(3) == 6\nassert double(5) == 0\nassert double(0) == 0\n```"
    bodies = [
        *(f"return 0 * {number}" for number in range(5)),
        "return n * 2",
        "return n + n",
        "return n * (n < 4) * 2",
    ]
    more = "assert double(7) == 14\nassert other(1) == 1\nassert double("
    module = compile_parsel("double(n): Twice n.", scripted(tests=[tests, more], double=bodies), generate_tests=True)
    assert value(module, "double(5)") == "10"
    assert module.count("assert") == 4


def test_agreement_never_excuses_a_written_constraint(scripted):
    outline = "main(n): Calls back.\n  back(n): Calls main.\n  0 -> 9\n  1 -> 1\n  2 -> 2\n    main"
    model = scripted(tests="assert main(1) == 1\nassert main(2) == 2", main="return n", back="return n")
    with pytest.raises(UnsolvedError, match="constraint of back on line 3"):
        compile_parsel(outline, model, generate_tests=True)


@pytest.mark.parametrize(
    ("outline", "options", "message"),
    [
        ("double(n): Twice n.", {}, "has no constraint"),
        ("double(n): Twice n.", {"generate_tests": True}, "no usable test"),
        ("missing.ss", {}, "Cannot read missing.ss"),
        (DOUBLE, {"samples": 0}, "samples"),
        (DOUBLE, {"seconds": float("nan")}, "seconds"),
        (DOUBLE, {"repairs": ["magic"]}, "'autofill', 'expand' or 'backtrack'"),
    ],
)
def test_bad_input_is_refused(scripted, outline, options, message):
    with pytest.raises(InterCodeError, match=message):
        compile_parsel(outline, scripted(), **options)


def test_an_error_in_a_file_names_the_file(scripted):
    Path("double.ss").write_bytes(b"\xef\xbb\xbfdouble(n): Twice.\r\n\thalf\r\n")
    with pytest.raises(InputError, match=r"double\.ss: Line 2: no function is named half"):
        compile_parsel(Path("double.ss"), scripted())
