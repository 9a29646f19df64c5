"""The forms in which a memory may be given: a text, `add`'s arguments, a record, or a chat message of OpenAI's."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from crag_assets.errors import CragError
from crag_assets.memory.arguments import NewMemory, checked
from crag_assets.memory.records import Record

_ARGUMENTS = frozenset(NewMemory.model_fields)
_ASSIGNED = {one.name for one in fields(Record)} - _ARGUMENTS
"""What a `Memory` gives a record, and gives it anew when it is added back."""


_BESIDE_CONTENT = {
    "id",
    "type",
    "status",
    "tool_call_id",
    "audio",
    "annotations",
    "reasoning",
    "reasoning_content",
}
"""Any other field of a message with no text may hold the text, which would be lost."""


def _parts(content: Any) -> Any:
    parts = content if isinstance(content, list | tuple) else [] if content is None else [content]
    if not all(isinstance(part, str | Mapping | BaseModel) for part in parts):
        raise ValueError("give a text, or a list of parts")
    return [{"text": part} if isinstance(part, str) else part for part in parts]


class _OpenAiObject(BaseModel):
    """Read from a dict or from an object of the SDK. Its other fields are ignored."""

    model_config = ConfigDict(from_attributes=True, defer_build=True)


class _ContentPart(_OpenAiObject):
    text: str | None = None
    refusal: str | None = None


class _CalledFunction(_OpenAiObject):
    name: str
    arguments: Any = Field("", validation_alias=AliasChoices("arguments", "input"))


class _ToolCall(_OpenAiObject):
    function: _CalledFunction | None = Field(None, validation_alias=AliasChoices("function", "custom"))


class _OpenAiMessage(_OpenAiObject):
    role: str
    name: str | None = None
    content: Annotated[list[_ContentPart], BeforeValidator(_parts)] = []
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None
    function_call: _CalledFunction | None = None

    @property
    def text(self) -> str:
        """A line for each part and each call. Pictures, sound and files are left out."""
        calls = filter(None, [*(call.function for call in self.tool_calls or ()), self.function_call])
        lines = [
            *(part.text or part.refusal for part in self.content),
            self.refusal,
            *(f"{call.name}({call.arguments})" for call in calls),
        ]
        return "\n".join(filter(None, lines))


def new_memory(given: Any, shared: Mapping[str, Any], place: str) -> NewMemory:
    """`shared` holds the arguments for all memories of a call, which a memory's own replace."""
    own = {name: value for name, value in _arguments_of(given, place).items() if value is not None}
    return checked(NewMemory, {**shared, **own}, place)


def new_memories(given: Iterable[Any], shared: Mapping[str, Any], place: str) -> list[NewMemory]:
    return [new_memory(one, shared, f"{place}, memory {number}") for number, one in enumerate(given, 1)]


def _arguments_of(given: Any, place: str) -> Mapping[str, Any]:
    if isinstance(given, Record):
        return {name: getattr(given, name) for name in _ARGUMENTS}
    if not isinstance(given, Mapping):
        return _of_message(given, place) if hasattr(given, "role") else {"text": given}
    if "text" not in given and ("role" in given or "content" in given):
        return _of_message(given, place) | {name: given[name] for name in _ARGUMENTS & given.keys()}
    if "id" in given and "annotation" not in given:
        raise CragError(f"{place}: id: a memory is given its id. Keep your own among its attributes.")
    return {name: given[name] for name in given.keys() - _ASSIGNED} if "id" in given else given


def _of_message(given: Any, place: str) -> dict[str, Any]:
    message = checked(_OpenAiMessage, given, place)
    if isinstance(given, Mapping) and not message.text:
        for name in given.keys() - _OpenAiMessage.model_fields.keys() - _ARGUMENTS - _BESIDE_CONTENT:
            if given[name]:
                raise CragError(f"{place}: {name}: a message's text goes under content.")
    return {"text": message.text, "role": message.role, "speaker": message.name or message.role}
