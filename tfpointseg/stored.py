"""The JSON documents that outlive a version of this package."""

import json
from typing import Self

from pydantic import BaseModel, ValidationError

from tfpointseg.errors import FileError


class StoredDocument(BaseModel):
    """A subclass gives `format_version` a default, and raises it with each change of meaning."""

    format_version: int

    @classmethod
    def parse(cls, text: bytes, source: object) -> Self:
        try:
            fields = json.loads(text)
            version, known = fields["format_version"], cls.model_fields["format_version"].default
            if version > known:
                raise FileError(
                    source, f"has format {version}, but this tfpointseg reads up to {known}. Upgrade it."
                )
            return cls.model_validate(fields)
        except (ValueError, KeyError, TypeError, ValidationError) as error:
            raise FileError(source, f"is damaged ({error}). Restore it, or make it again.") from error
