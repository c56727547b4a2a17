from hypothesis import given, settings
from hypothesis import strategies as st

from tenon.workspace.three_way import merge_text

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
texts = st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "\n", "d"]), max_size=12).map("".join)
edits = st.lists(st.sampled_from(["keep", "keep", "drop", "change", "add"]), min_size=6, max_size=6)


@seeded
@given(texts, texts)
def test_a_change_on_one_side_or_the_same_on_both_is_taken(base, changed):
    assert merge_text(base, base, changed) == merge_text(base, changed, base) == changed
    assert merge_text(base, changed, changed) == changed


@seeded
@given(texts, texts, texts)
def test_the_order_of_the_sides_does_not_matter(base, ours, theirs):
    assert merge_text(base, ours, theirs) == merge_text(base, theirs, ours)


@seeded
@given(edits, edits)
def test_changes_to_separate_parts_are_both_kept(upper, lower):
    def part(name, how=("keep",) * 6):
        forms = {"keep": "{0}\n", "drop": "", "change": "{0}!\n", "add": "{0}\nafter {0}\n"}
        return "".join(forms[each].format(f"{name}{n}") for n, each in enumerate(how))

    top, bottom, new_top, new_bottom = part("t"), part("b"), part("t", upper), part("b", lower)
    merged = merge_text(f"{top}-\n{bottom}", f"{new_top}-\n{bottom}", f"{top}-\n{new_bottom}")
    assert merged == f"{new_top}-\n{new_bottom}"


def test_different_changes_to_the_same_or_neighbouring_lines_conflict():
    assert merge_text("a\nb\n", "A\nb\n", "X\nb\n") is None
    assert merge_text("a\nb\n", "A\nb\n", "a\nB\n") is None
    assert merge_text("a\n", "a\nours\n", "a\ntheirs\n") is None
    assert merge_text("a\nb\nc\n", "a\nc\n", "a\nB\nc\n") is None
