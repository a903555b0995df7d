"""A MkDocs hook that appends each command's own help to commands.md."""

from html import escape

import typer

from semikernel.cli import COMMANDS, make_app


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "reference/commands.md":
        return markdown
    commands = typer.main.get_command(make_app(COMMANDS)).commands
    return "\n\n".join([markdown, *(section(*item) for item in commands.items())])


def section(name, command):
    context = typer.Context(command, info_name=name)
    usage = " ".join(["semikernel", name, *command.collect_usage_pieces(context)])
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    rows = [f"| <code>{cell(flags)}</code> | {cell(meaning)} |" for flags, meaning in records]
    table = "\n".join(["| Argument or option | Meaning |", "| --- | --- |", *rows])
    return f"## {name}\n\n{escape(command.help)}\n\n```text\n{usage}\n```\n\n{table}"


def cell(text):
    return escape(text).replace("|", "&#124;").replace("[", "&#91;")
