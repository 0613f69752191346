"""Flatten an OpenAPI document to (name, value) pairs. Descriptions and examples are omitted."""

UPPER_LIMITS = ("maximum", "maxLength", "maxItems")


def describe_openapi(document):
    schemas, request_components = document["components"]["schemas"], set()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield from describe_operation(f"{method.upper()} {path}", operation)
            request_components |= find_components(operation.get("requestBody"), schemas)
    for name, schema in schemas.items():
        yield from describe_schema(f"component {name}", schema, name in request_components)


def describe_operation(name, operation):
    yield name, operation["operationId"]
    yield f"{name} tag", operation["tags"][0]  # Client generators name modules after it.
    for parameter in operation.get("parameters", ()):
        label = f"{parameter['in']} parameter {parameter['name']}"
        yield from describe_schema(f"{name} {label}", parameter["schema"])
        if parameter.get("required"):
            yield f"{name} requires {label}", True
    body = operation.get("requestBody", {})
    if body.get("required"):
        yield f"{name} requires body", True
    for media_type, content in body.get("content", {}).items():
        yield from describe_schema(f"{name} body {media_type}", content.get("schema", {}))
    for status, response in operation["responses"].items():
        yield f"{name} response {status}", True
        for media_type, content in response.get("content", {}).items():
            prefix = f"{name} response {status} {media_type}"
            yield from describe_schema(prefix, content.get("schema", {}), is_input=False)


def describe_schema(name, schema, is_input=True):
    variants = list(flatten_union(schema))
    yield name, " | ".join(sorted({get_type_name(variant) for variant in variants}))
    if schema.get("default") is not None:
        yield f"{name} default", schema["default"]
    for variant in variants:
        for value in variant.get("enum", [variant["const"]] if "const" in variant else ()):
            yield f"{name} value {value}", True
        for keyword in variant.keys() & UPPER_LIMITS:
            yield f"{name} upper limit", variant[keyword]
        for field in variant.get("required", ()):
            yield f"{name} {'requires' if is_input else 'always has'} {field}", True
        for field, field_schema in variant.get("properties", {}).items():
            yield from describe_schema(f"{name}.{field}", field_schema, is_input)
        for keyword, suffix in (("items", "[]"), ("additionalProperties", "{}")):
            if isinstance(variant.get(keyword), dict):
                yield from describe_schema(name + suffix, variant[keyword], is_input)
        for index, item_schema in enumerate(variant.get("prefixItems", ())):
            yield from describe_schema(f"{name}[{index}]", item_schema, is_input)


def flatten_union(schema):
    members = schema.get("anyOf") or schema.get("oneOf")
    if not members:
        yield schema
    for member in members or ():
        yield from flatten_union(member)


def get_type_name(schema):
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    type_name = schema.get("type", "any")
    return f"{type_name}({schema['format']})" if "format" in schema else type_name


def find_components(value, schemas):
    """Return the names of the components that `value` refers to, directly or through others."""
    if isinstance(value, dict) and "$ref" in value:
        name = get_type_name(value)
        others = {key: schema for key, schema in schemas.items() if key != name}
        return {name} | find_components(schemas.get(name), others)
    children = value.values() if isinstance(value, dict) else value
    if not isinstance(value, dict | list):
        return set()
    return set().union(*(find_components(child, schemas) for child in children))
