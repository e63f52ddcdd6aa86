import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from brainsweep.actors.rouge import METRICS, rouge

ENGLISH = ["The", "runners", "running", "ran", "café", "£5", "it's", "U.S.", "—", "\n", "dying"]
texts = st.lists(st.sampled_from(ENGLISH), max_size=20).map(" ".join)


@given(reference=texts, summary=texts)
def test_english_scores_are_those_of_rouge_score(reference, summary):
    found = rouge(reference, summary)
    for name, score in RougeScorer(METRICS, use_stemmer=True).score(reference, summary).items():
        assert (found[f"{name}_precision"], found[f"{name}_recall"], found[name]) == score


@pytest.mark.parametrize("text", ["बिल्ली चटाई पर बैठी है", "猫坐在垫子上。", "Кошка сидит на ковре"])
def test_other_scripts_match_themselves(text):
    assert set(rouge(text, text).values()) == {1.0}
    assert rouge(text, "something else")["rouge1"] == 0


def test_chinese_is_scored_by_character():
    assert rouge("猫坐在垫子上", "狗坐在地上")["rouge1_recall"] == 3 / 6
