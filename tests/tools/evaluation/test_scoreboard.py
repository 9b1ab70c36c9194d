from footfall.tools.evaluation.scoreboard import Guess, Scoreboard


def test_a_board_worked_out_by_hand():
    board = Scoreboard()
    guesses = [Guess((page,), 0.9 if page == "a" else 0.02) for page in "abcd"]
    for page in "aabdx":
        board.add(guesses, (page,))
    board.add([Guess(("a",), 0.2)], ("a",))
    board.add([], ("a",))
    board.add([], ("a",))
    assert board.row() == {
        "clicks": 8,
        "top_1_percent": 37.5,
        "top_2_percent": 50,
        "top_3_percent": 50,
        "listed_percent": 62.5,
        "coverage_percent": 75,
        "calibration_error": round((5 * (0.9 - 0.4) + (1 - 0.2)) / 6, 3),
    }
