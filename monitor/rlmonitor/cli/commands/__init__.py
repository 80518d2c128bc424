"""One module for each command, named after it. Its `command` is a function, or a Typer of subcommands."""
