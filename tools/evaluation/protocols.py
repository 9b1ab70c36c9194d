"""What a model is shown of its examples, by the paper's protocol and by ours."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from footfall.models.robots.fuzzy import terms_of
from footfall.models.robots.labels import Example
from footfall.models.robots.training import Dataset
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
    dataset: Callable[[Groups], Dataset]
    fuzzy_rules: int | None  # None leaves it to the settings


def _paper_dataset(groups: Groups) -> Dataset:
    dataset = Dataset(groups, dict.fromkeys(PAPER_FEATURES, 0))
    # A dataset takes each group's people, then its robots.
    ordered = [each for group in groups for each in sorted(group, key=lambda each: each.robot)]
    robots_txt = [isinstance(each, PaperExample) and each.robots_txt for each in ordered]
    dataset.rows, dataset.signs = np.column_stack([dataset.rows, robots_txt]), [*dataset.signs, 0]
    dataset.terms = terms_of(dataset.rows)
    return dataset


PAPER = Protocol("the paper's protocol", _paper_dataset, 2)
OURS = Protocol("our protocol", Dataset, None)
