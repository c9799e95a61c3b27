"""Model versions on an MLflow server."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from plat.registry.client import explained

if TYPE_CHECKING:
    from mlflow import MlflowClient

# The whole record is one tag, so that any change to it is one transaction.
RECORD_TAG = "plat.record"
PAGE = 1000
Row = tuple[int, str, int, str]  # when it was created, its name, its number and its record


@dataclass(frozen=True)
class NewVersion:
    name: str
    source: str
    run_id: str | None
    tags: dict[str, str]
    description: str


@dataclass(frozen=True)
class Server:
    client: MlflowClient
    uri: str

    def rows(self, camera: str | None) -> Iterator[Row]:
        wanted, token = "" if camera is None else f"name = {camera!r}", None
        # In this order, versions added meanwhile cannot push a row off its page unseen.
        order = ["creation_timestamp ASC"]
        while True:
            with explained(self.uri):
                page = self.client.search_model_versions(wanted, PAGE, order, token)
            for found in page:
                if record := found.tags.get(RECORD_TAG):
                    yield found.creation_timestamp, found.name, int(found.version), record
            if not (token := page.token):
                return

    def add(self, new: NewVersion) -> int:
        from mlflow.exceptions import MlflowException

        with explained(self.uri):
            try:
                self.client.create_registered_model(new.name)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
            return int(
                self.client.create_model_version(**asdict(new), await_creation_for=0).version
            )

    def update(self, name: str, version: int, record: str) -> None:
        with explained(self.uri):
            self.client.set_model_version_tag(name, str(version), RECORD_TAG, record)
