"""One timed workload in a process of its own, on random weights. Needs only torch and transformers.

`python -m benchmarks.workloads WORK SYSTEM TOKENS SIZE` prints its seconds and peak memory as JSON.
"""

import json
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers import LEDConfig, LEDForConditionalGeneration

from rstformer.memory import peak_memory
from rstformer.model.config import RSTformerConfig
from rstformer.model.modeling import RSTformer
from rstformer.model.search import Decoding
from rstformer.model.window import Window, discourse_factor
from rstformer.training.optimization import Adafactor, weight_groups

SIZES = {"tiny": (64, 2, 4), "base": (768, 6, 12), "large": (1024, 12, 16)}  # model size, layers, heads
WINDOW, TARGET_TOKENS, SUMMARY_TOKENS = 1024, 512, 256
TOKENS_PER_EDU = 11  # the built-in parser gives 10 on court filings and 13 on eLife articles
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def build(system: str, size: str, layers: int | None = None) -> Any:
    """`system` is stock, or one of our variants. All get the same weights."""
    width, depth, heads = SIZES[size]
    shape = {"layers": layers or depth, "attention_heads": heads, "ffn_dim": 4 * width}
    sides = {f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in shape.items()}
    config = LEDConfig(d_model=width, attention_window=WINDOW, **sides)
    torch.manual_seed(0)
    with DEVICE:
        if system == "stock":
            return LEDForConditionalGeneration(config)
        return RSTformer(RSTformerConfig.from_led(config, discourse=system))


def document(system: str, tokens: int) -> dict[str, Tensor]:
    """Random tokens. The LDD has a value for every EDU pair in reach, which no parser exceeds."""
    torch.manual_seed(tokens)
    inputs = {"input_ids": torch.randint(4, 50_000, (1, tokens)), "attention_mask": torch.ones(1, tokens).long()}
    inputs["global_attention_mask"] = (torch.arange(tokens) == 0).long()[None]
    if system not in ("stock", "none"):
        edu = (torch.rand(tokens) < 1 / TOKENS_PER_EDU).cumsum(0)
        reach = int((edu[WINDOW // 2 :] - edu[: -WINDOW // 2]).max())
        inputs |= {"edu_ids": edu[None], "ldd": torch.rand(1, 4, int(edu[-1]) + 1, 2 * reach + 1) ** 8}
    return {name: tensor.to(DEVICE) for name, tensor in inputs.items()}


def mixed_precision() -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=DEVICE.type == "cuda")


def attention(system: str, size: str) -> Callable[[dict[str, Tensor], bool], Any]:
    """One encoder attention layer with its projections, forward and backward."""
    encoder = build(system, size, layers=1).led.encoder
    layer = encoder.layers[0].self_attn

    def run(inputs: dict[str, Tensor], warm_up: bool) -> None:
        is_global = inputs["global_attention_mask"].bool()
        states = torch.randn(*is_global.shape, encoder.config.d_model, device=DEVICE, requires_grad=True)
        with mixed_precision():
            if system == "stock":
                out = layer(states, is_global.float(), torch.zeros_like(is_global), is_global, True)[0]
            else:
                factor = discourse_factor(encoder.config, inputs["edu_ids"][0], inputs["ldd"][0], is_global[0])
                is_token = inputs["attention_mask"][0].bool()
                window = Window(WINDOW // 2, is_token, is_global[0], is_global[0].nonzero()[:, 0], factor)
                out = layer.output(layer.longformer_self_attn(states[0], encoder.document(window)))
        out.float().square().sum().backward()

    return run


def training(system: str, size: str, checkpointing: bool = False) -> Callable[[dict[str, Tensor], bool], Any]:
    """Forward, backward and an Adafactor update, with dropout."""
    model = build(system, size).train()
    if checkpointing:
        RSTformer.checkpoint_layers(model)
    groups = weight_groups(model, weight_decay=0.1)
    optimizer = (
        transformers.Adafactor(groups, 3e-5, scale_parameter=False, relative_step=False)
        if system == "stock"
        else Adafactor(groups, 3e-5)
    )

    def run(inputs: dict[str, Tensor], warm_up: bool) -> None:
        labels = torch.randint(4, 50_000, (1, 16 if warm_up else TARGET_TOKENS), device=DEVICE)
        with mixed_precision():
            loss = model(**inputs, labels=labels).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return run


def decoding(system: str, size: str) -> Callable[[dict[str, Tensor], bool], Any]:
    """The encoder, then the recipe's beam search for a fixed number of tokens."""
    model = build(system, size).eval()

    def run(inputs: dict[str, Tensor], warm_up: bool) -> list[int]:
        tokens = 4 if warm_up else SUMMARY_TOKENS
        model.generation_config = Decoding(min_length=tokens).generation_config(model.config, tokens)
        with torch.no_grad(), mixed_precision():
            return model.generate(**inputs)[0].tolist()

    return run


WORKS = {
    "attention": attention,
    "train": training,
    "train_checkpointed": lambda system, size: training(system, size, checkpointing=True),
    "decode": decoding,
}


def main(work: str, system: str, tokens: str, size: str) -> None:
    run, inputs = WORKS[work](system, size), document(system, int(tokens))
    on_gpu, times = DEVICE.type == "cuda", []
    # A GPU compiles and tunes kernels on first use, so it warms up on the full job. That job is short, so it repeats.
    run(inputs if on_gpu else document(system, WINDOW), not on_gpu)
    while not times or (on_gpu and (len(times) < 3 or sum(times) < 1)):
        torch.get_device_module(DEVICE).synchronize()
        start = time.perf_counter()
        output = run(inputs, False)
        torch.get_device_module(DEVICE).synchronize()
        times.append(time.perf_counter() - start)
    seconds = median(times)
    hardware = (
        torch.cuda.get_device_name() + ", bfloat16"
        if DEVICE.type == "cuda"
        else f"{torch.get_num_threads()} CPU threads, float32"
    )
    print(json.dumps({"seconds": seconds, "bytes": peak_memory(DEVICE), "output": output, "hardware": hardware}))


if __name__ == "__main__":
    main(*sys.argv[1:])
