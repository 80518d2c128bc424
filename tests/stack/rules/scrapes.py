"""Made-up `/metrics` pages of engines and exporters, in their real formats. Counters grow with `seconds`."""

import time
from contextlib import contextmanager

from tests.support.stand_in import QuietHandler, stand_in


def _lines(prefix, labels, **values):
    return "".join(f"{prefix}{name}{{{labels}}} {value}\n" for name, value in values.items())


def _histograms(prefix, labels, seconds, names):
    return "".join(
        _lines(prefix, f'{labels},le="{bound}"', **{f"{name}_bucket": count * seconds})
        for name in names.split()
        for bound, count in (("0.1", 2), ("1.0", 8), ("10.0", 10), ("+Inf", 10))
    )


def vllm(seconds):
    """Two data-parallel engines, of a release that has both the old and the new name for the cache."""
    histograms = (
        "time_to_first_token_seconds inter_token_latency_seconds e2e_request_latency_seconds request_prompt_tokens "
        "request_queue_time_seconds request_prefill_time_seconds request_decode_time_seconds request_generation_tokens"
    )
    page = ""
    for labels in ('engine="0",model_name="toy"', 'engine="1",model_name="toy"'):
        page += _lines("vllm:", labels, num_requests_running=10, num_requests_waiting=2, num_preemptions_total=seconds)
        page += _lines("vllm:", labels, kv_cache_usage_perc=0.5, gpu_cache_usage_perc=0.4)
        page += _lines("vllm:", labels, prompt_tokens_total=100 * seconds, generation_tokens_total=500 * seconds)
        page += _lines("vllm:prefix_cache_", labels, queries_total=100 * seconds, hits_total=25 * seconds)
        page += _lines("vllm:spec_decode_num_", labels, draft_tokens_total=4 * seconds, accepted_tokens_total=seconds)
        page += _lines("vllm:", f'{labels},finished_reason="stop"', request_success_total=9 * seconds)
        page += _lines("vllm:", f'{labels},finished_reason="length"', request_success_total=seconds)
        page += _lines("vllm:", f'{labels},sleep_state="awake"', engine_sleep_state=1)
        page += _lines("vllm:", f'{labels},sleep_state="discard_all"', engine_sleep_state=0)
        page += _histograms("vllm:", labels, seconds, histograms)
    return page


def old_vllm(seconds):
    labels = 'model_name="toy"'
    page = _lines("vllm_", labels, num_requests_running=3, gpu_cache_usage_perc=0.25, gpu_prefix_cache_hit_rate=0.75)
    return page + _histograms("vllm_", labels, seconds, "time_per_output_token_seconds")


def sglang(seconds):
    """Two data-parallel groups of two tensor-parallel ranks, with priorities."""
    page = ""
    for ranks in (f'model_name="toy",dp_rank="{rank // 2}",tp_rank="{rank}"' for rank in range(4)):
        page += _lines("sglang:", f'{ranks},priority=""', num_running_reqs=6, num_queue_reqs=1)
        page += _lines("sglang:", f'{ranks},priority="1"', num_running_reqs=4)
        page += _lines("sglang:", ranks, token_usage=0.75, cache_hit_rate=0.5, spec_accept_rate=0.5, num_paused_reqs=0)
        page += _lines("sglang:", ranks, num_retracted_requests_total=seconds, fwd_occupancy="NaN")
        page += _histograms("sglang:", ranks, seconds, "queue_time_seconds")
    histograms = (
        "time_to_first_token_seconds inter_token_latency_seconds e2e_request_latency_seconds "
        "prompt_tokens_histogram generation_tokens_histogram"
    )
    for labels in ('model_name="toy",is_streaming="true"', 'model_name="toy",is_streaming="false"'):
        page += _lines("sglang:", labels, prompt_tokens_total=50 * seconds, generation_tokens_total=200 * seconds)
        page += _lines("sglang:", labels, num_requests_total=seconds)
        page += _histograms("sglang:", labels, seconds, histograms)
    return page


def transfer_queue(seconds):
    put, unit = 'op_type="PUT_DATA"', 'storage_unit_id="unit-0"'
    return (
        _lines("tq_", "", controller_uptime_seconds=seconds, controller_memory_rss_bytes=2e8, partitions_total=1)
        + _lines("tq_global_index_", "", allocated_total=64, reusable_total=8)
        + _lines("tq_partition_", 'partition_id="train"', samples_total=64)
        + _lines("tq_partition_", 'partition_id="train",task_name="update"', production_progress=1)
        + _lines("tq_partition_", 'partition_id="train",task_name="update"', consumption_progress=0.5)
        + _lines("tq_controller_request_", put, total=3 * seconds, errors_total=0, samples_total=24 * seconds)
        + _histograms("tq_controller_", put, seconds, "request_duration_seconds")
        + _lines("tq_storage_", unit, capacity_total=256, active_keys_total=64, utilization_ratio=0.25)
        + _lines("tq_storage_", unit, memory_rss_bytes=5e8)
        + _lines("tq_storage_request_", f"{unit},{put}", ops=3 * seconds, latency_p50=0.002, latency_p99=0.02)
    )


def dcgm(_):
    labels = 'gpu="0",UUID="GPU-0",device="nvidia0",modelName="NVIDIA H100",Hostname="gpu-1"'
    return (
        _lines("DCGM_FI_DEV_", labels, GPU_UTIL=75, GPU_TEMP=60, POWER_USAGE=400, SM_CLOCK=1500, MEM_CLOCK=2500)
        + _lines("DCGM_FI_DEV_", labels, FB_USED=1024, FB_FREE=2560, FB_RESERVED=512, XID_ERRORS=0)
        + _lines("DCGM_FI_DEV_", labels, ECC_SBE_VOL_TOTAL=2, ECC_DBE_VOL_TOTAL=0, CLOCK_THROTTLE_REASONS=0x41)
        + _lines("DCGM_FI_PROF_", labels, PIPE_TENSOR_ACTIVE=0.5, DRAM_ACTIVE=0.25, PCIE_TX_BYTES=9, PCIE_RX_BYTES=9)
    )


def npu(_):
    """A card with HBM, and one without, whose health is unknown."""
    prefix, large, small = "npu_chip_info_", 'id="0",model_name="910B",pod_name=""', 'id="1",model_name="310P"'
    return (
        _lines(prefix, large, utilization=50, temperature=45, power=200, aicore_current_freq=1800, health_status=1)
        + _lines(prefix, large, hbm_used_memory=2048, hbm_total_memory=65536, used_memory=0, total_memory=0)
        + _lines(prefix, large, bandwidth_tx=1, bandwidth_rx=2, cube_utilization=25, hbm_bandwidth_utilization=50)
        + _lines(prefix, small, hbm_used_memory=0, hbm_total_memory=0, used_memory=1024, total_memory=4096)
        + _lines(prefix, small, health_status=-1)
    )


def node(seconds):
    return (
        _lines("node_", 'nodename="gpu-1"', uname_info=1)
        + _lines("node_", 'cpu="0",mode="idle"', cpu_seconds_total=seconds)
        + _lines("node_", 'cpu="1",mode="idle"', cpu_seconds_total=seconds / 2)
        + _lines("node_memory_", "", MemTotal_bytes=1000, MemAvailable_bytes=400)
        + _lines("node_filesystem_", 'mountpoint="/"', size_bytes=1000, free_bytes=100)
        + _lines("node_filesystem_", 'mountpoint="/boot"', size_bytes=10, free_bytes=1)
        + _lines("node_disk_", 'device="sda"', read_bytes_total=seconds, written_bytes_total=seconds)
        + _lines("node_disk_", 'device="dm-0"', read_bytes_total=seconds, written_bytes_total=seconds)
        + _lines("node_network_", 'device="eth0"', receive_bytes_total=seconds, transmit_bytes_total=seconds)
        + _lines("node_network_", 'device="lo"', receive_bytes_total=seconds, transmit_bytes_total=seconds)
    )


@contextmanager
def serving(page):
    """Gives its `host:port`."""
    started = time.monotonic()

    class Handler(QuietHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(page(time.monotonic() - started).encode())

    with stand_in(Handler) as server:
        yield server.address
