"""Has verl take the CPU for its accelerator. Ray still schedules by "GPU", so start it with `num_gpus`."""

import sys
from contextlib import nullcontext

import torch


class Device:
    """`torch.cpu`, with the memory calls that verl makes."""

    def __getattr__(self, name):
        return getattr(torch.cpu, name)

    def __eq__(self, other):
        return other is torch.cpu or other is self

    __hash__ = object.__hash__

    def is_available(self):
        return False  # skips verl's rounds of garbage collection

    def empty_cache(self):
        pass

    def mem_get_info(self, *_):
        return 1, 1

    def memory_allocated(self, *_):
        return 0

    memory_reserved = max_memory_allocated = max_memory_reserved = memory_allocated


def register_platform():
    """From 0.9, verl has a place for other devices."""
    from verl.plugin.platform import platform_manager
    from verl.plugin.platform.platform_cuda import PlatformCUDA

    @platform_manager.PlatformRegistry.register(platform="cpu")
    class PlatformCPU(PlatformCUDA):
        device_name, vendor_name, device_module = "cpu", "cpu", Device()

        def is_available(self, use_smi_check=False):
            return True

        def current_device(self):
            return "cpu"  # verl passes this to tensor.to()

        def device_count(self):
            return 1

        def manual_seed(self, seed):
            torch.manual_seed(seed)

        def communication_backend_name(self):
            return "gloo"

        def nvtx_range(self, message):
            return nullcontext()

        def ignore(self, *_):
            pass

        is_platform_available, manual_seed_all = is_available, manual_seed
        set_device = synchronize = set_allocator_settings = empty_cache = ignore

    platform_manager.set_platform(PlatformCPU())


def replace_device_functions():
    """For verl 0.7 and 0.8, which know only CUDA and Ascend. They need `trainer.device=cuda` to schedule by "GPU"."""
    from verl.utils import device

    replacements = {"get_torch_device": Device, "get_device_id": lambda: "cpu", "get_nccl_backend": lambda: "gloo"}
    for name, replacement in replacements.items():
        original = getattr(device, name)
        for module in [module for module_name, module in sys.modules.items() if module_name.startswith("verl.")]:
            if vars(module).get(name) is original:
                setattr(module, name, replacement)


def pad_without_flash_attention(attention_utils):
    """For verl 0.7 and 0.8, which have these functions in plain torch but use them only on Ascend."""
    from verl.utils.npu_flash_attn_utils import index_first_axis, pad_input, rearrange, unpad_input

    attention_utils._get_attention_functions = lambda: (index_first_axis, pad_input, rearrange, unpad_input)


def accept_doubled_backend():
    """verl asks for "cpu:gloo,cpu:gloo", which torch refuses."""
    original = torch.distributed.init_process_group

    def init_process_group(backend=None, **options):
        return original(backend="gloo" if backend == "cpu:gloo,cpu:gloo" else backend, **options)

    torch.distributed.init_process_group = init_process_group
