"""The one exception that users see."""


class FootfallError(Exception):
    """A failure that the user can put right. Its message names the cause and the way out."""
