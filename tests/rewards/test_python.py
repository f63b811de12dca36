from hypothesis import given
from hypothesis import strategies as st

from intercode_hf.rewards.python import same_value

exact = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=2),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(max_size=1), inner),
    max_leaves=6,
)


@given(exact, exact)
def test_without_floats_it_is_plain_equality(ours, theirs):
    assert same_value(ours, theirs) == (ours == theirs)
    assert same_value(ours, ours)


@given(st.floats(1e-3, 1e6))
def test_only_the_last_digits_of_a_float_are_forgiven(number):
    assert same_value([{"x": (number * (1 + 1e-12),)}], [{"x": (number,)}])
    assert not same_value(number * (1 + 1e-6), number)


def test_a_huge_whole_number_is_not_a_nearby_float():
    assert not same_value(1e15 + 1, 10**15)
    assert not same_value(1.0, 10**400)
