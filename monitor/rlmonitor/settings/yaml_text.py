"""YAML that people write: the settings and algorithm files."""

from typing import Any

import yaml

from rlmonitor.schema.errors import BadInput

_MOST_VALUES = 100_000  # with aliases written out: a few lines of them can stand for billions


def parse_yaml(content: bytes | str, source: str) -> Any:
    class Loader(yaml.SafeLoader):
        def construct_document(self, node: yaml.Node) -> Any:
            if _is_endless(node):
                raise BadInput(f"{source}: it has over {_MOST_VALUES:,} values, counting each use of an alias")
            return super().construct_document(node)

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            seen = set()
            for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
                if str(key.value) in seen:  # YAML would keep the last and lose the first
                    raise BadInput(f"{source}, line {key.start_mark.line + 1}: `{key.value}` appears twice")
                seen.add(str(key.value))
            return super().construct_mapping(node, deep)

    try:
        return yaml.load(content, Loader)
    except BadInput:
        raise
    except yaml.MarkedYAMLError as error:
        # Its own message quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadInput(f"{source}, line {line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise BadInput(f"{source}: not UTF-8 text: {error}") from error
    except RecursionError:
        raise BadInput(f"{source}: it is nested too deeply") from None
    except (ValueError, LookupError, AttributeError, OverflowError, TypeError):  # PyYAML lets these through
        raise BadInput(
            f"{source}: a value looks like a date or a number, or has a `!!` tag, but is not a valid one. "
            "If it is text, put it in quotes"
        ) from None


def _is_endless(root: yaml.Node) -> bool:
    nodes = [root]
    for node in nodes:
        if isinstance(node, yaml.SequenceNode):
            nodes += node.value
        elif isinstance(node, yaml.MappingNode):
            nodes += (each for pair in node.value for each in pair)
        if len(nodes) > _MOST_VALUES:
            return True
    return False
