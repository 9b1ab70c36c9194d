"""Where robot models are kept: in JSON files, and as the versions in a state."""

from importlib.resources import files
from pathlib import Path
from typing import Literal

from msgspec import DecodeError, Struct, json

from footfall.models.errors import FootfallError
from footfall.models.robots.model import FORMAT, RobotModel
from footfall.streams.state.store import Saved, Store, Table

# Years of retraining at its usual pace, in a few hundred kilobytes.
KEPT_VERSIONS = 20

ModelSource = Literal["shipped", "file", "retrained"]


class _Header(Struct):
    """Read first, since the rest of a newer file may have any shape."""

    format: int


def load_model(path: Path | str = "") -> RobotModel:
    """Load the model in a file, or without a path the shipped one."""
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
    """Write a model to a JSON file."""
    try:
        path.write_bytes(json.format(json.encode(model), indent=1) + b"\n")
    except OSError as error:
        raise FootfallError(f"{path}: cannot write the robot model: {error.strerror}") from None


class Adoption(Struct):
    """When a model version came into use, and where it came from."""

    version: str
    source: ModelSource
    time: int | None = None  # log time; None until the log's clock first moves


class _History(Struct):
    adoptions: list[Adoption] = []


class Versions:
    """The models that a state has used. The last of `adoptions` is in use."""

    def __init__(self, store: Store) -> None:
        self.adoptions = store.cell("versions", _History).adoptions
        self._models = store.table("versions.models", str, RobotModel)

    def find(self, version: str) -> tuple[RobotModel, ModelSource]:
        for adoption in self.adoptions:
            if adoption.version == version and (model := self._models.peek(version)):
                return model, adoption.source
        known = ", ".join(adoption.version for adoption in self.adoptions) or "none"
        raise FootfallError(f"the state has no robot model {version!r}; its versions are: {known}")

    def adopt(self, model: RobotModel, source: ModelSource) -> None:
        """Record a model as the one in use, and drop the oldest if too many are kept."""
        adoptions = self.adoptions
        self._models[model.version] = model
        if not adoptions or adoptions[-1].version != model.version:
            others = [adoption for adoption in adoptions if adoption.version != model.version]
            adoptions[:] = [*others, Adoption(model.version, source)]
        if len(adoptions) > KEPT_VERSIONS:
            self._models[adoptions.pop(0).version] = None


def current_model(saved: Saved) -> RobotModel:
    """Load the model in use in a run's state, or in a worker's task `training-0`."""
    store = Store(saved)
    versions = Versions(store)
    if versions.adoptions:
        return versions.find(versions.adoptions[-1].version)[0]
    return retrained_models(store).peek("current") or load_model()


def retrained_models(store: Store) -> Table[str, RobotModel]:
    """Open the table whose one entry, "current", is the site's own model, if it has one."""
    return store.table("retraining.models", str, RobotModel)
