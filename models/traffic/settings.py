"""When to alert, and whom to tell."""

from footfall.models.sections import Section


class AlertSettings(Section, frozen=True):
    pass
