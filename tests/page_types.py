"""Writes the types of the page's scripts from the actions in Python. Run it as `npm run types`.

The files are for the type checker alone. The browser never loads them.
"""

import json
from typing import Literal, get_args, get_origin

from msgspec import inspect

from semikernel.web import labeling, painting, routing

#: For each folder of scripts: the module with its messages, and the classes with its actions.
PAGES = {
    "label": (labeling.messages, [labeling.LabelingSession, labeling.ModelQuestions]),
    "paint": (painting.messages, [painting.Canvas]),
}
SCALARS = {
    inspect.BoolType: "boolean",
    inspect.FloatType: "number",
    inspect.IntType: "number",
    inspect.NoneType: "null",
    inspect.StrType: "string",
}


class TypeScript:
    """Spells Python's types, and collects a declaration for each struct and named literal."""

    def __init__(self, messages):
        self.declarations = {}
        self._literals = {
            name: set(get_args(value))
            for name, value in vars(messages).items()
            if get_origin(value) is Literal
        }

    def spell(self, kind):
        match kind:
            case inspect.StructType(cls=routing.PageRequest):
                return "Record<string, never>"
            case inspect.StructType():
                return self._declare_struct(kind)
            case inspect.LiteralType():
                return self._spell_literal(kind.values)
            case inspect.UnionType():
                return " | ".join(map(self.spell, kind.types))
            case inspect.ListType() | inspect.VarTupleType():
                return f"Array<{self.spell(kind.item_type)}>"
            case inspect.TupleType():
                return f"[{', '.join(map(self.spell, kind.item_types))}]"
            case inspect.DictType():
                return f"Record<string, {self.spell(kind.value_type)}>"
        return SCALARS[type(kind)]

    def _declare_struct(self, kind):
        # A reply always has all of its fields, whereas a request may rely on the defaults.
        is_request = issubclass(kind.cls, routing.PageRequest)
        fields = {
            field.encode_name + ("?" if is_request and not field.required else ""): field.type
            for field in kind.fields
        }
        lines = [f"  {name}: {self.spell(field)};\n" for name, field in fields.items()]
        self.declarations[kind.cls.__name__] = "{\n" + "".join(lines) + "}"
        return kind.cls.__name__

    def _spell_literal(self, values):
        union = " | ".join(map(json.dumps, sorted(values)))
        for name, named_values in self._literals.items():
            if named_values == set(values):
                self.declarations[name] = union
                return name
        return union


def declarations(page):
    """The text of a page's messages.d.ts."""
    messages, owners = PAGES[page]
    script, lines = TypeScript(messages), []
    for owner in owners:
        for name, types in routing.actions_of(owner).items():
            request, reply = (script.spell(inspect.type_info(kind)) for kind in types)
            lines.append(f"  {name}: {{ request: {request}; reply: {reply} }};\n")
    named = [("Actions", "{\n" + "".join(lines) + "}"), *sorted(script.declarations.items())]
    notice = f"// Do not edit: `npm run types` writes this from {messages.__name__}.\n"
    return "\n".join([notice, *(f"export type {name} = {body};\n" for name, body in named)])


def file_of(page):
    return routing.STATIC / "scripts" / page / "messages.d.ts"


if __name__ == "__main__":
    for page in PAGES:
        file_of(page).write_text(declarations(page), encoding="utf-8", newline="\n")
