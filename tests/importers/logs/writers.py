"""Writes `[(step, metrics), ...]` as each trainer or logger would."""

import json
import random
import struct
import zlib

START_SECONDS = 1_750_000_000


def verl_console(rows):
    lines = []
    for step, metrics in rows:
        printed = [
            f"{key}:np.float64({value})" if position % 3 == 1 else f"{key}:{value}"
            for position, (key, value) in enumerate(metrics.items())
        ]
        lines.append(f"\x1b[36m(TaskRunner pid=7)\x1b[0m step:{step} - {' - '.join(printed)}\n")
    return "".join(lines).encode()


def verl_file(rows):
    return "".join(json.dumps({"step": step, "data": metrics}) + "\n" for step, metrics in rows).encode()


def json_lines(rows):
    return "".join(json.dumps({"step": step, **metrics}) + "\n" for step, metrics in rows).encode()


def csv_table(rows):
    keys = list(dict.fromkeys(key for _, metrics in rows for key in metrics))
    table = [["step", *keys]] + [[step, *(metrics.get(key, "") for key in keys)] for step, metrics in rows]
    return "".join(",".join(map(str, cells)) + "\n" for cells in table).encode()


def trl_console(rows):
    bar = "\r 12%|█▏        | {}/936 [58:53<41:17:29, 162.28s/it]\r      \r"
    return "".join(f"{bar.format(step)}{metrics | {'epoch': step / 1000}}\n" for step, metrics in rows).encode()


def trainer_state(rows):
    history = [{**metrics, "step": step} for step, metrics in rows]
    return json.dumps({"best_metric": None, "global_step": rows[-1][0], "log_history": history}, indent=2).encode()


def tensorboard(rows):
    """With no checksums, which tensorboard computes too slowly for a large file."""
    from tensorboard.compat.proto.event_pb2 import Event

    events = [Event(wall_time=START_SECONDS, file_version="brain.Event:2").SerializeToString()]
    for step, metrics in rows:
        for key, value in metrics.items():
            event = Event(wall_time=START_SECONDS + step, step=step)
            event.summary.value.add(tag=key, simple_value=value)
            events.append(event.SerializeToString())
    return b"".join(struct.pack("<Q4x", len(event)) + event + bytes(4) for event in events)


def wandb(rows):
    from wandb.proto.wandb_internal_pb2 import Record

    data = bytearray(b":W&B\xe1\xbe\x00")
    for step, metrics in rows:
        record = Record()
        for key, value in {**metrics, "_step": step, "_timestamp": START_SECONDS + step}.items():
            record.history.item.add(nested_key=[key], value_json=json.dumps(value))
        rest, first = record.SerializeToString(), True
        while rest:
            if (left := -len(data) % 32768) < 7:
                data += bytes(left)
            room = 32768 - len(data) % 32768 - 7
            piece, rest = rest[:room], rest[room:]
            kind = (2 if first else 3) if rest else (1 if first else 4)
            data += struct.pack("<IHB", zlib.crc32(bytes([kind]) + piece), len(piece), kind) + piece
            first = False
    return bytes(data)


def learning(first, last):
    """A run that climbs from 0.2 to 0.8 by step 60, with some noise."""
    return [(step, _metrics(step, min(0.2 + step / 100, 0.8))) for step in range(first, last + 1)]


def collapsed(first, last):
    return [(step, _metrics(step, 0.05)) for step in range(first, last + 1)]


def _metrics(step, level):
    return {"critic/score/mean": level + random.Random(step).gauss(0, 0.01), "actor/grad_norm": 1.0}
