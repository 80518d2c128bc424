"""A saved pipeline: `pipeline.json`, and `step_N.safetensors` for each step with state."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from rlmonitor.pipeline.registry import Step, build_step, describe_step, step_name
from rlmonitor.schema.errors import BadInput
from rlmonitor.settings.rollouts import StepSpec

MANIFEST = "pipeline.json"
HUB_PREFIX = "hf://"
_STATES = "step_*.safetensors"


class PipelineSpec(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    name: str = "pipeline"
    seed: int | None = None
    steps: list[StepSpec]
    stateful: list[int] = []  # the steps that have a file of state


def save(folder: Path, name: str, seed: int | None, steps: Sequence[Step]) -> None:
    states = {index: state for index, step in enumerate(steps) if (state := _encode_state(step))}
    spec = PipelineSpec(name=name, seed=seed, steps=[describe_step(step) for step in steps], stateful=list(states))
    try:
        manifest = msgspec.json.format(msgspec.json.encode(spec))
    except TypeError as error:
        raise BadInput(f"`get_config` must return what JSON can hold: {error}") from error
    folder.mkdir(parents=True, exist_ok=True)
    for index, state in states.items():
        _state_file(folder, index).write_bytes(state)
    (folder / MANIFEST).write_bytes(manifest + b"\n")


def _encode_state(step: Step) -> bytes | None:
    if not hasattr(step, "state_dict"):
        return None
    arrays = {key: np.array(value, order="C") for key, value in step.state_dict().items()}
    for key, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise BadInput(f"the state {key!r} of the step `{step_name(step)}` is not a number or an array of numbers")
    return safetensors.numpy.save(arrays) if arrays else None


def _state_file(folder: Path, index: int) -> Path:
    return folder / _STATES.replace("*", str(index))


def locate(source: str, revision: str | None) -> Path:
    """The file that lists the steps."""
    if source.startswith(HUB_PREFIX):
        with hub_errors(source):
            from huggingface_hub import snapshot_download

            repository = source.removeprefix(HUB_PREFIX)
            source = str(snapshot_download(repository, revision=revision, allow_patterns=[MANIFEST, _STATES]))
    path = Path(source).expanduser()
    path = path / MANIFEST if path.is_dir() else path
    if not path.is_file():
        raise BadInput(f"no pipeline at {path}: give a saved folder, a YAML file or {HUB_PREFIX}OWNER/NAME")
    return path


def read(path: Path) -> tuple[PipelineSpec, list[Step]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        decode = msgspec.json.decode if path.suffix == ".json" else msgspec.yaml.decode
        spec = decode(text, type=PipelineSpec)
        return spec, [build_step(step) for step in spec.steps]
    except (msgspec.DecodeError, UnicodeDecodeError, BadInput) as error:
        raise BadInput(f"{path}: {error}") from error


def restore_states(manifest: Path, spec: PipelineSpec, steps: Sequence[Step]) -> None:
    for index, step in enumerate(steps):
        if index in spec.stateful and hasattr(step, "load_state_dict"):
            path = _state_file(manifest.parent, index)
            try:
                step.load_state_dict(safetensors.numpy.load(path.read_bytes()))
            except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
                raise BadInput(f"{path} is not the state of the step `{step_name(step)}`: {error}") from error


def push(repository: str, private: bool, write: Callable[[str], None]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write(folder)
        with hub_errors(repository):
            from huggingface_hub import HfApi

            hub = HfApi()
            created = hub.create_repo(repository.removeprefix(HUB_PREFIX), private=private, exist_ok=True)
            hub.upload_folder(repo_id=created.repo_id, folder_path=folder, commit_message="Save the pipeline")


@contextmanager
def hub_errors(repository: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise BadInput(f"{repository} needs the Hub's client: pip install 'rlmonitor[hub]'") from error
    except Exception as error:  # which HTTP library raises it depends on the client's version
        raise BadInput(f"the Hugging Face Hub failed for {repository}: {' '.join(str(error).split())}") from error
