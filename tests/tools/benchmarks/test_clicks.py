from footfall.tools.benchmarks.clicks import Click, clicks_of, guesses_for, markov_guesses
from footfall.tools.benchmarks.outputs import View
from footfall.tools.evaluation.terms import Entry, Session, Visitor

VISITOR = Visitor("192.0.2.1", "Agent")


def clicks_through(pages: str) -> list[Click]:
    """One page a letter, all in the same second."""
    entries = [Entry(n, 0, VISITOR, page, False, False, True) for n, page in enumerate(pages)]
    return clicks_of([Session(VISITOR, 0, entries)])


def test_a_reload_is_no_click() -> None:
    assert [c.source.page + c.target for c in clicks_through("aabba")] == ["ab", "ba"]


def test_the_markov_chain_knows_only_earlier_clicks() -> None:
    from_a = list(markov_guesses(clicks_through("abacacad")))[::2]
    assert ["".join(guess.pages[0] for guess in each) for each in from_a] == ["", "b", "bc", "cb"]


def test_a_click_never_gets_a_prediction_made_after_it() -> None:
    clicks = clicks_through("abac")
    both = {View(VISITOR, 0, "a"): [["x"], ["y"]]}
    one = {View(VISITOR, 0, "a"): [["y"]]}
    assert [guesses_for(click, both) for click in clicks] == [["x"], [], ["y"]]
    assert [guesses_for(click, one) for click in clicks] == [[], [], ["y"]]
