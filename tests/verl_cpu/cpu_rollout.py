"""Stands in for vLLM and SGLang: a Ray actor that samples from a Hugging Face model on the CPU."""

import asyncio
import os
from contextlib import nullcontext
from pathlib import Path

import ray
import torch
from prometheus_client import CollectorRegistry, Counter, start_http_server
from transformers import AutoModelForCausalLM
from verl.checkpoint_engine.base import CheckpointEngine, CheckpointEngineRegistry
from verl.utils import tracking
from verl.workers.rollout.base import BaseRollout
from verl.workers.rollout.replica import RolloutReplica, TokenOutput

GATHER_SECONDS = 0.05
# The engines trace their requests from verl 0.9. From 0.10 they trace more, and on a lane named for their actor.
TRACER = getattr(tracking, "RLInsightLogger", None)
DECORATOR = getattr(TRACER, "trace_state_decorator", None)


def lane(server):
    return ray.get_runtime_context().get_actor_name() if DECORATOR else f"replica_{server.rank}"


def traced(method):
    return DECORATOR(method.__name__, state_lane_id=lane)(method) if DECORATOR else method


class Server:
    def __init__(self, path, max_tokens, rank):
        self.model = AutoModelForCausalLM.from_pretrained(path, dtype=torch.float32).eval()
        self.max_tokens, self.rank = max_tokens, rank
        self.version, self.waiting, self.requests = 0, [], 0
        registry = CollectorRegistry()
        self.generated = Counter("vllm:generation_tokens", "Tokens generated.", registry=registry)
        self.exporter, _ = start_http_server(0, "127.0.0.1", registry)
        torch.manual_seed(rank)

    async def address(self):
        return f"127.0.0.1:{self.exporter.server_port}"

    async def load(self, weights, version):
        self.model.load_state_dict(weights)
        self.version = version

    async def ignore(self, **_):
        pass

    @traced
    async def sleep(self, **_):
        pass

    wake_up = abort_all_requests = resume_generation = ignore
    clear_kv_cache = release_kv_cache = resume_kv_cache = start_profile = stop_profile = ignore

    async def generate(self, prompt_ids, sampling_params, request_id, **_):
        with TRACER.trace_state("cpuhf_generate", state_lane_id=lane(self)) if TRACER else nullcontext():
            loop = asyncio.get_running_loop()
            reply = loop.create_future()
            self.requests += 1
            if str(self.requests) != os.environ.get("CPU_VERL_HANG_REQUEST"):
                if not self.waiting:
                    loop.call_later(GATHER_SECONDS, self._answer_all)
                limit = sampling_params.get("max_tokens", self.max_tokens)
                self.waiting.append(((len(prompt_ids), sampling_params["temperature"], limit), prompt_ids, reply))
            return await reply

    def _answer_all(self):
        """Prompts of one length make a batch, so none needs padding."""
        batches, waiting, self.waiting = {}, self.waiting, []
        for shape, prompt, reply in waiting:
            batches.setdefault(shape, []).append((prompt, reply))
        for (_, temperature, limit), requests in batches.items():
            prompts, replies = zip(*requests, strict=True)
            for reply, tokens, logprobs in zip(replies, *self._sample(prompts, temperature, limit), strict=True):
                end = self.model.config.eos_token_id
                length = tokens.index(end) + 1 if end in tokens else len(tokens)
                self.generated.inc(length)
                output = TokenOutput(
                    token_ids=tokens[:length],
                    log_probs=logprobs[:length],
                    stop_reason="completed",
                    extra_fields={"global_steps": self.version},
                )
                reply.set_result(output)

    @torch.no_grad()
    def _sample(self, prompts, temperature, limit):
        latest, cache, tokens, logprobs = torch.tensor(prompts), None, [], []
        for _ in range(limit):
            output = self.model(latest, past_key_values=cache, use_cache=True)
            cache, scores = output.past_key_values, (output.logits[:, -1] / (temperature or 1)).log_softmax(-1)
            latest = torch.multinomial(scores.exp(), 1) if temperature else scores.argmax(-1, keepdim=True)
            tokens.append(latest)
            logprobs.append(scores.gather(1, latest))
        return torch.cat(tokens, 1).tolist(), torch.cat(logprobs, 1).tolist()


class Replica(RolloutReplica):
    async def launch_servers(self):
        named = ray.remote(Server).options(name=f"cpuhf_server_{self.replica_rank}_0", num_cpus=0)
        server = named.remote(self.model_config.path, self.config.response_length, self.replica_rank)
        self.servers, self._server_handle = [server], server
        self._server_address = await server.address.remote()


class Adapter(BaseRollout):
    """Assumes one rank a replica."""

    def __init__(self, config, model_config, device_mesh, replica_rank=-1, **_):
        self.replica_rank = replica_rank if replica_rank >= 0 else int(os.environ["RANK"])
        self.is_leader_rank = True

    async def resume(self, tags):
        pass

    async def release(self):
        pass

    async def update_weights(self, weights, global_steps=None, **_):
        if hasattr(weights, "__aiter__"):
            weights = [pair async for pair in weights]
        copies = {name: tensor.detach().to("cpu", torch.float32, copy=True) for name, tensor in weights}
        await ray.get_actor(f"cpuhf_server_{self.replica_rank}_0").load.remote(copies, global_steps)


@CheckpointEngineRegistry.register("cpufile")
class FileEngine(CheckpointEngine):
    """Takes weights to the replicas of the disaggregated trainers through a file, in place of NCCL."""

    def __init__(self, bucket_size, is_master=False, **_):
        self.is_master = is_master

    def prepare(self):
        return {}

    @classmethod
    def build_topology(cls, trainer_size, rollout_size, metadata):
        return {}, {}

    def init_process_group(self, **_):
        pass

    def finalize(self):
        pass

    async def send_weights(self, weights, global_steps=None):
        copies = {name: tensor.detach().clone() for name, tensor in weights}
        if self.is_master:
            unfinished = weights_file(global_steps).with_suffix(".part")
            torch.save(copies, unfinished)
            unfinished.rename(weights_file(global_steps))

    async def receive_weights(self, global_steps=None):
        while not weights_file(global_steps).exists():
            await asyncio.sleep(0.02)
        for pair in torch.load(weights_file(global_steps), weights_only=True).items():
            yield pair


def weights_file(version):
    return Path(os.environ["CPU_VERL_OUT"], f"weights_{version}.pt")
