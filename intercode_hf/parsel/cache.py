"""Keeps a named model's samples on disk, so that compiling an edited outline pays only for what changed."""

from contextlib import suppress

from pydantic import BaseModel

from intercode_hf.errors import InputError
from intercode_hf.files import read_stored, short_hash, write_atomically
from intercode_hf.models.base import Model, Reply, Request
from intercode_hf.settings import home


class StoredSample(BaseModel):
    format_version: int = 1
    reply: Reply


class CachedModel:
    def __init__(self, model: Model, identity: object) -> None:
        """`identity` is JSON data that tells this model from any other. Only its hash is stored."""
        self.concurrency = model.concurrency
        self._model = model
        self._folder = home() / "parsel" / short_hash(identity)

    def complete(self, request: Request) -> Reply:
        key = short_hash([part.model_dump() for part in (*request.messages, request.sampling)])
        path = self._folder / f"{key}.json"
        with suppress(InputError):  # it is missing or damaged
            return read_stored(path, StoredSample, "a sample").reply
        reply = self._model.complete(request)
        write_atomically(path, StoredSample(reply=reply).model_dump_json())
        return reply

    def close(self) -> None:
        self._model.close()
