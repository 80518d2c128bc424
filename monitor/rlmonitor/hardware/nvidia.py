"""NVIDIA GPUs, through NVML. It talks to the driver, and creates no CUDA context."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from ctypes import addressof
from functools import partial
from typing import Any

import pynvml as nvml

from rlmonitor.hardware.probe import Context, Found, hidden_by
from rlmonitor.schema.hardware import XIDS_IN_A_READING, DeviceReading

VENDOR = "nvidia"
_NEVER_WORKS = (nvml.NVML_ERROR_NOT_SUPPORTED, nvml.NVML_ERROR_NO_PERMISSION, nvml.NVML_ERROR_FUNCTION_NOT_FOUND)
_THROTTLE_BITS = {"throttled_thermal": 0x20 | 0x40, "throttled_power": 0x4 | 0x80, "throttled_hardware": 0x8}
_LINK_FIELDS = {"link_sent_bytes": 138, "link_received_bytes": 139}
_ALL_LINKS = 0xFFFFFFFF
_LINK_ERROR_FIELDS = (38, 45, 52, 59)  # over all links: CRC of flits, CRC of data, replays, recoveries
_XID_POLL_SECONDS = 0.25
_XIDS_A_POLL = 256
_XID_OFF_THE_BUS = 79
Values = dict[str, float]


def probe_nvidia(context: Context) -> Generator[Found, None, None]:
    try:
        nvml.nvmlInit()
    except nvml.NVMLError:
        return
    stopped, listener = threading.Event(), None
    try:
        gpus = [_Gpu(index) for index in range(nvml.nvmlDeviceGetCount())]
        names = [(str(gpu.index), gpu.uuid) for gpu in gpus]
        hidden = hidden_by(os.environ.get("CUDA_VISIBLE_DEVICES", ""), names, context)
        listener = _listen_for_xids(gpus, context.hurry, stopped)
        while True:
            yield Found(devices=[gpu.read(foreign) for gpu, foreign in zip(gpus, hidden, strict=True)])
    finally:
        stopped.set()
        if listener is not None:
            listener.join()
        nvml.nvmlShutdown()  # NVML counts its users, so the trainer's own use goes on


class _Gpu:
    def __init__(self, index: int) -> None:
        self.index, self.uuid = index, ""
        self.handle: Any = None
        self.xid_values: Values = {}  # empty unless the driver tells us of them
        self._new_xids: deque[int] = deque(maxlen=XIDS_IN_A_READING)
        self._fields, self._lost = list(_FIELDS), False
        try:
            self.handle = nvml.nvmlDeviceGetHandleByIndex(index)
            self.uuid = nvml.nvmlDeviceGetUUID(self.handle)
        except nvml.NVMLError as error:
            self._lost = error.value == nvml.NVML_ERROR_GPU_IS_LOST

    def read(self, foreign: bool) -> DeviceReading:
        values: Values = {}
        for field in list(self._fields) if self.handle is not None else ():
            try:
                values |= field(self.handle)
            except nvml.NVMLError as error:
                if error.value == nvml.NVML_ERROR_GPU_IS_LOST:
                    self._lost, values = True, {}
                    break
                if error.value in _NEVER_WORKS:
                    self._fields.remove(field)
        xids = [self._new_xids.popleft() for _ in range(len(self._new_xids))]
        self._lost = _XID_OFF_THE_BUS in xids or (self._lost and not values)
        if values or self._lost:
            values["up"] = float(not self._lost)
        return DeviceReading(str(self.index), VENDOR, values | self.xid_values, xids, foreign)

    def note_xid(self, code: int) -> bool:
        """Whether it differs from the last."""
        differs = code != self.xid_values.get("last_xid")
        self.xid_values = {"xid_errors": self.xid_values.get("xid_errors", 0) + 1, "last_xid": code}
        if code not in self._new_xids:
            self._new_xids.append(code)
        return differs


def _listen_for_xids(
    gpus: Sequence[_Gpu], hurry: Callable[[], None], stopped: threading.Event
) -> threading.Thread | None:
    """An Xid may end the job before the next reading is due, so it brings that reading forward."""
    try:
        events = nvml.nvmlEventSetCreate()
    except nvml.NVMLError:
        return None
    by_handle = {}
    for gpu in (each for each in gpus if each.handle is not None):
        with suppress(nvml.NVMLError):
            nvml.nvmlDeviceRegisterEvents(gpu.handle, nvml.nvmlEventTypeXidCriticalError, events)
            by_handle[addressof(gpu.handle.contents)], gpu.xid_values = gpu, {"xid_errors": 0}

    def listen() -> None:
        while by_handle and not stopped.wait(_XID_POLL_SECONDS):
            with suppress(nvml.NVMLError):  # a timeout, once none is left
                for _ in range(_XIDS_A_POLL):
                    event = nvml.nvmlEventSetWait_v2(events, 0)
                    gpu = by_handle.get(addressof(event.device.contents)) if event.device else None
                    if gpu is not None and gpu.note_xid(event.eventData):
                        hurry()
        with suppress(nvml.NVMLError):
            nvml.nvmlEventSetFree(events)

    listener = threading.Thread(target=listen, name="rlmonitor-xid", daemon=True)
    listener.start()
    return listener


def _either(handle: Any, current: str, deprecated: str, *arguments: int) -> Any:
    """Older drivers and bindings have only the deprecated name, and the newest will have only the other."""
    try:
        return getattr(nvml, current)(handle, *arguments)
    except (AttributeError, nvml.NVMLError_FunctionNotFound):
        return getattr(nvml, deprecated)(handle, *arguments)


def _memory(handle: Any) -> Values:
    try:
        memory = nvml.nvmlDeviceGetMemoryInfo(handle, nvml.nvmlMemory_v2)  # without the driver's own, as nvidia-smi
    except nvml.NVMLError_FunctionNotFound:  # before driver 510
        memory = nvml.nvmlDeviceGetMemoryInfo(handle)
    return {"memory_used_bytes": memory.used, "memory_total_bytes": memory.total}


def _throttling(handle: Any) -> Values:
    reasons = _either(handle, "nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons")
    return {quantity: float(bool(reasons & bits)) for quantity, bits in _THROTTLE_BITS.items()}


def _ecc(quantity: str, kind: int, handle: Any) -> Values:
    return {quantity: nvml.nvmlDeviceGetTotalEccErrors(handle, kind, nvml.NVML_VOLATILE_ECC)}


def _links(handle: Any) -> Values:
    wanted = [*((field, _ALL_LINKS) for field in _LINK_FIELDS.values()), *_LINK_ERROR_FIELDS]
    answers = nvml.nvmlDeviceGetFieldValues(handle, wanted)
    counts = {each.fieldId: each.value.ullVal for each in answers if each.nvmlReturn == nvml.NVML_SUCCESS}
    values: Values = {quantity: counts[field] * 1024 for quantity, field in _LINK_FIELDS.items() if field in counts}
    errors = [counts[field] for field in _LINK_ERROR_FIELDS if field in counts]
    return values | ({"link_errors": sum(errors)} if errors else {})


_FIELDS: list[Callable[[Any], Values]] = [
    lambda gpu: {"utilization_ratio": nvml.nvmlDeviceGetUtilizationRates(gpu).gpu / 100},
    _memory,
    lambda gpu: {"power_watts": nvml.nvmlDeviceGetPowerUsage(gpu) / 1000},
    lambda gpu: {"power_limit_watts": nvml.nvmlDeviceGetEnforcedPowerLimit(gpu) / 1000},
    lambda gpu: {"temperature_celsius": _either(gpu, "nvmlDeviceGetTemperatureV", "nvmlDeviceGetTemperature", 0)},
    lambda gpu: {"clock_hertz": nvml.nvmlDeviceGetClockInfo(gpu, nvml.NVML_CLOCK_SM) * 1e6},
    lambda gpu: {"memory_clock_hertz": nvml.nvmlDeviceGetClockInfo(gpu, nvml.NVML_CLOCK_MEM) * 1e6},
    _throttling,
    partial(_ecc, "ecc_corrected", nvml.NVML_MEMORY_ERROR_TYPE_CORRECTED),
    partial(_ecc, "ecc_uncorrected", nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
    _links,
]
