"""The model file: a zip of two JSON documents. It holds data only, and is checked on opening."""

import hashlib
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.core.names import match_column, snake_case
from scoreline.core.release import VERSION
from scoreline.core.stored import Stored, require
from scoreline.core.tasks import Task
from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.features.outcome import Outcome
from scoreline.model.forms.trees import Tree
from scoreline.model.model import Ensemble
from scoreline.model.policy import Policy
from scoreline.model.reference import Learned, Reference, TableReference
from scoreline.reading.rules import ColumnRule, Reading

FORMAT = 3
_MANIFEST, _CONTENT = "manifest.json", "model.json"
_MANIFEST_BYTES = 2**16
_HASH_DIGITS = 12
_LIMIT = f"A model file may unpack to {limits.UNPACKED_MODEL_BYTES // 2**20:,} MB."
_TREE_FIELDS = set(Tree.model_fields)
_CLASSES = {"binary": (2, 2), "multiclass": (2, limits.CLASSES), "regression": (0, 0)}
# What zipfile, zlib, json and pydantic raise on bytes that are not what they should be.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)


class Provenance(Stored):
    # The source's name, the SHA-256 of the copy that was fetched, and any version that it has.
    source: dict[str, str]
    # The same of each related table.
    related: dict[str, dict[str, str]] = {}
    params: dict[str, Any]
    versions: dict[str, str | None]


class ModelFile(Stored):
    """A raw row goes through `reading`, `history`, `features`, `champion` and `policy`."""

    task: Task
    # Has rules for the history columns too: without earlier rows, they are read from the file.
    reading: Reading
    history: History
    # How the outcome is worked out, for `monitor`, if no column held it.
    outcome: Outcome | None = None
    features: Features
    # How the duration is worked out, for `monitor`, if it is a feature.
    duration: Features = Features()
    champion: Ensemble
    policy: Policy
    reference: Reference
    # By related table. Files of format 2 have none.
    table_references: dict[str, TableReference] = {}
    ids: list[str]
    time: str | None
    weight: str | None
    # The column whose rows the split kept together.
    group: str | None = None
    # The event rate that the training rows were weighted to.
    population_rate: float | None = Field(None, gt=0, lt=1)
    labels: dict[str, str]
    # What the study calls a row, its event and its money, for `monitor`.
    nouns: dict[Literal["case", "cases", "event", "events", "currency"], str] = {}
    # Files of format 1 do not say.
    learned: Learned | None = None
    # For people to read: nothing depends on it.
    provenance: Provenance
    _short_hash: str = ""

    def model_post_init(self, _: object) -> None:
        require(len(self.champion.mix.shift) == self.task.outputs, "outputs do not suit the task")
        fewest, most = _CLASSES[self.task.name]
        distinct = len(set(self.task.classes)) == len(self.task.labels) and all(self.task.labels)
        require(distinct and fewest <= len(self.task.labels) <= most, "bad labels")
        require((self.policy.rule is None) != (self.task.name == "binary"), "a bad rule")
        require(bool(self.policy.actions) == bool(self.policy.ladder), "a policy has no bands")
        if codes := self.policy.codes:
            same = [one.name for one in codes.inputs] == [one.name for one in self.champion.inputs]
            require(same and self.task.name == "binary", "reason codes do not suit the inputs")
        if self.policy.codes or self.policy.least_against is not None:
            same = len(self.policy.least_against or []) == len(self.champion.inputs)
            require(same, "the best cases do not suit the inputs")
        self.reference.check(self.task, self.champion.inputs)
        require(self.table_references.keys() <= self.history.tables.keys(), "an unknown table")
        types = {rule.name: rule.type for rule in self.reading.columns}
        require(set(self.required) <= set(types), "a column has no reading rule")
        types |= {feature.name: feature.type for feature in self.features.features}
        for item in self.champion.inputs:
            # Titles that recur are read as labels, and their words may yet be the input.
            same = (types[item.name], item.type) in ((item.type, item.type), ("category", "text"))
            require(same, "an input's type differs")
        if self.task.exposure is not None:
            is_number = types[self.task.exposure] == "number"
            require(is_number and not self.task.classifies, "a bad exposure")

    @property
    def required(self) -> list[str]:
        """The raw and history columns that scoring cannot do without."""
        return sorted(self.features.sources(final_columns(self.task, self.champion, self.policy)))

    @property
    def short_hash(self) -> str:
        """The start of the SHA-256 of the file that this was opened from."""
        return self._short_hash

    def for_live_cases(self, elapsed: str | None) -> Self:
        """The same model, reading each case's age from the column `elapsed`, if there is one."""
        if elapsed is None:
            return self
        if self.policy.timing is None:
            raise UserError("An elapsed time needs a model whose study set target.duration.")
        headers = self.reading.headers
        name = match_column(elapsed, headers, zip(headers.values(), headers, strict=True))
        name, rules = name or snake_case(elapsed), self.reading.columns
        if not name or name in {*self.required, *self.ids, *self.features.names}:
            raise UserError(
                f'"{elapsed}" cannot be the elapsed time, since the model reads it as it was when '
                "the case began. Give the case's age a column of its own."
            )
        if not any(rule.name == name and rule.type == "number" for rule in rules):
            own = ColumnRule(name=name, header=headers.get(name, elapsed), type="number")
            rules = [*(rule for rule in rules if rule.name != name), own]
            headers = headers | {name: own.header}
        reading = self.reading.model_copy(update={"columns": rules, "headers": headers})
        policy = self.policy.model_copy(update={"elapsed": name})
        return self.model_copy(update={"reading": reading, "policy": policy})

    def save(self, path: Path) -> None:
        from scoreline.core.files import replacing

        content = self.model_dump_json().encode()
        if len(content) > limits.UNPACKED_MODEL_BYTES:
            raise UserError(
                f"The champion is too large to store. {_LIMIT} Use fewer or smaller trees."
            )
        manifest = {"format": FORMAT, "scoreline": VERSION, "sha256": _digest(content)}
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for name, data in ((_MANIFEST, json.dumps(manifest).encode()), (_CONTENT, content)):
                # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 3)

    @classmethod
    def parse(cls, content: str, short_hash: str) -> Self:
        """Each tree becomes arrays as it is met. Parsed at once, they take thrice the memory."""
        file = cls.model_validate(json.loads(content, object_hook=_as_tree))
        file._short_hash = short_hash
        return file

    @classmethod
    def open(cls, path: Path) -> Self:
        with path.open("rb") as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    content = _content(archive, path).decode()
                file.seek(0)
                digest = hashlib.file_digest(file, "sha256").hexdigest()
                return cls.parse(content, digest[:_HASH_DIGITS])
            except _DAMAGE as error:
                cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
                raise UserError(
                    f"{path} is damaged, or is not a scoreline model file ({cause}). "
                    "The model comes first in a command, and is a study's models/champion.zip."
                ) from None


def final_columns(task: Task, champion: Ensemble, policy: Policy) -> list[str]:
    """The featurized columns that a score and its decision are made from."""
    inputs = (item.name for item in champion.inputs)
    return list(dict.fromkeys([*inputs, *filter(None, [task.exposure]), *policy.columns]))


def _as_tree(fields: dict[str, Any]) -> Any:
    is_tree = fields.keys() == _TREE_FIELDS and isinstance(fields["column"], list)
    return Tree.model_validate(fields) if is_tree else fields


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _content(archive: zipfile.ZipFile, path: Path) -> bytes:
    manifest = json.loads(_member(archive, _MANIFEST, _MANIFEST_BYTES, path))
    require(isinstance(manifest, dict) and type(manifest["format"]) is int, "bad manifest")
    require(manifest["format"] >= 1, "bad manifest")
    if manifest["format"] > FORMAT:
        raise UserError(
            f"{path} has model format {manifest['format']}, written by scoreline "
            f"{manifest.get('scoreline')}. This is scoreline {VERSION}, which reads formats up "
            f"to {FORMAT}. Upgrade scoreline."
        )
    content = _member(archive, _CONTENT, limits.UNPACKED_MODEL_BYTES, path)
    require(_digest(content) == manifest["sha256"], "its checksum does not match")
    return content


def _member(archive: zipfile.ZipFile, name: str, most: int, path: Path) -> bytes:
    info = archive.getinfo(name)
    require(info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "odd compression")
    if info.file_size > most:
        raise UserError(f"{path} is too large to open. {_LIMIT}")
    with archive.open(info) as member:
        # A size bounds the unpacking even where the archive understates it.
        return member.read(info.file_size + 1)
