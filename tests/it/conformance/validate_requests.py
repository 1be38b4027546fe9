"""Checks request bodies against the types in the makers' SDKs.

Reads a JSON list of [format, body] from standard input, and prints a list with null or a problem for each.
"""

import functools
import json
import sys
import warnings

import jsonschema
import pydantic
from anthropic.types import message_create_params
from google.genai import types as gemini
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params

TYPED_DICTS = {
    "Anthropic": message_create_params.MessageCreateParams,
    "Responses": response_create_params.ResponseCreateParams,
    "Chat": completion_create_params.CompletionCreateParams,
}


class SchemaGenerator(pydantic.json_schema.GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema, error_info):
        """A file object, for example, matches no JSON."""
        return {"not": {}}


@functools.cache
def validator(wire):
    """pydantic checks the SDKs' `Iterable` fields only lazily, so the types become a JSON Schema first."""
    config = pydantic.ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    schema = pydantic.TypeAdapter(TYPED_DICTS[wire], config=config).json_schema(schema_generator=SchemaGenerator)
    for definition in schema["$defs"].values():
        if "properties" in definition:
            definition["additionalProperties"] = False
    return jsonschema.Draft202012Validator(schema)


def validate_gemini(body):
    """The SDK's models forbid unknown keys, but only warn of an unknown value of an enumeration."""
    config = {**body, **body["generationConfig"]}
    del config["generationConfig"]
    with warnings.catch_warnings(action="error"):
        for content in [*config.pop("contents"), config.pop("systemInstruction")]:
            gemini.Content.model_validate_json(json.dumps(content))
        for tool in config.pop("tools"):
            gemini.Tool.model_validate_json(json.dumps(tool))
        gemini.GenerateContentConfig.model_validate(config)


def problem(wire, body):
    if wire != "Gemini":
        error = jsonschema.exceptions.best_match(validator(wire).iter_errors(body))
        return error and f"{error.json_path}: {error.message[-300:]}"
    try:
        validate_gemini(body)
    except (pydantic.ValidationError, UserWarning) as error:
        return str(error)[:300]
    return None


json.dump([problem(wire, body) for wire, body in json.load(sys.stdin)], sys.stdout)
