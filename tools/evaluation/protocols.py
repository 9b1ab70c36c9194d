"""What a model is shown of its examples, by the paper's protocol and by ours."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from footfall.models.robots.features import FEATURES
from footfall.models.robots.fuzzy import terms_of
from footfall.models.robots.labels import Example
from footfall.models.robots.training import Lesson
from footfall.tools.evaluation.examples import PaperExample

Groups = Sequence[Sequence[Example]]

# With robots.txt, the inputs of the paper's final model.
PAPER_FEATURES = (
    *("pages", "peak_pages_per_minute", "kilobytes"),
    *("page_and_document_share", "image_share", "style_share", "other_share"),
    *("head_share", "blank_referer_share", "cookie_share"),
    *("same_directory_share", "depth_deviation", "error_share", "client_error_share"),
)


class Protocol(NamedTuple):
    name: str
    lesson: Callable[[Groups], Lesson]
    fuzzy_rules: int | None  # None leaves it to the settings


def _paper_lesson(groups: Groups) -> Lesson:
    lesson = Lesson(groups)
    # A lesson takes each group's people, then its robots.
    ordered = [each for group in groups for each in sorted(group, key=lambda each: each.robot)]
    robots_txt = [isinstance(each, PaperExample) and each.robots_txt for each in ordered]
    columns = [list(FEATURES).index(name) for name in PAPER_FEATURES]
    lesson.rows = np.column_stack([lesson.rows[:, columns], robots_txt])
    lesson.terms = terms_of(lesson.rows)
    return lesson


PAPER = Protocol("the paper's protocol", _paper_lesson, 2)
OURS = Protocol("our protocol", Lesson, None)
