"""Robot models as JSON files."""

from importlib.resources import files
from pathlib import Path

from msgspec import DecodeError, Struct, json

from footfall.models.errors import FootfallError
from footfall.models.robots.model import FORMAT, RobotModel


class _Header(Struct):
    """Read first, since the rest of a newer file may have any shape."""

    format: int


def load_model(path: Path | str = "") -> RobotModel:
    """The model in a file, or else the shipped one."""
    source = Path(path) if path else files("footfall.models.robots") / "default.json"
    try:
        content = source.read_bytes()
        if (found := json.decode(content, type=_Header).format) > FORMAT:
            raise FootfallError(
                f"{source}: this robot model has format {found}, and this footfall reads up to "
                f"{FORMAT}; upgrade footfall, or make a model with `footfall train`"
            )
        return json.decode(content, type=RobotModel)
    except OSError as error:
        raise FootfallError(f"{source}: cannot read the robot model: {error.strerror}") from None
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FootfallError(
            f"{source}: not a usable robot model ({error}); make one with `footfall train`"
        ) from None


def save_model(model: RobotModel, path: Path) -> None:
    try:
        path.write_bytes(json.format(json.encode(model), indent=1) + b"\n")
    except OSError as error:
        raise FootfallError(f"{path}: cannot write the robot model: {error.strerror}") from None
