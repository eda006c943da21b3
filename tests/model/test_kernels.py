"""The Triton kernels without a GPU: interpreted against the dense reference, and compiled for two chips."""

import os
import subprocess
import sys

import pytest
import torch
import triton
from torch.testing import assert_close
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from rstformer.model.fused import BLOCKS, SMALL_BLOCKS, FusedAttention
from tests.model.reference import attention_case

SHARED_MEMORY = 99 * 1024  # per program, on the GPUs that have least


@pytest.mark.skipif(torch.cuda.is_available(), reason="test_gpu.py runs the compiled kernels")
@pytest.mark.parametrize(
    ("variant", "length", "reach", "global_count", "offset"),
    [
        ("typed", 300, 70, 3, 1.0),
        ("untyped", 257, 128, 1, 0.0),
        ("ldd_only", 131, 140, 18, 1.0),
        ("none", 40, 2, 0, 1.0),
        ("random", 9, 512, 1, 1.0),
    ],
)
def test_interpreted_kernels_equal_dense(variant, length, reach, global_count, offset):
    torch.manual_seed(length)
    window, reference = attention_case(variant, length, reach, global_count, offset, holes=length // 2, heads=4)
    qkv = [torch.randn(length, 4, 16, requires_grad=True) for _ in range(3)]
    actual = FusedAttention(window)(*qkv)
    assert actual.isfinite().all()
    actual, expected = actual[window.is_token], reference(*qkv)[window.is_token]
    weights = torch.randn_like(actual)
    assert_close(actual, expected, atol=2e-5, rtol=0)
    assert_close(*(torch.autograd.grad(out, qkv, weights) for out in (actual, expected)), atol=2e-5, rtol=0)


def compile_all():
    types = dict.fromkeys(("log_totals", "expectations", "d_globals"), "*fp32")
    types |= dict.fromkeys(("length", "global_count", "class_stride"), "i32")
    types |= {"is_local": "*i32", "row_starts": "*i32", "global_positions": "*i64"}
    for kernel, tuned in BLOCKS.items():
        for chip, dtype, blocks in [(90, "*bf16", tuned), (86, "*bf16", tuned), (86, "*fp32", SMALL_BLOCKS)]:
            constants = dict(C=4, H=16, K=64, REACH=512, MODE=1, OWN=blocks.own, STEP=blocks.step)
            signature = {
                name: "constexpr" if name in constants else types.get(name, dtype) for name in kernel.arg_names
            }
            aligned = {(i,): [["tt.divisibility", 16]] for i, kind in enumerate(signature.values()) if "*" in kind}
            options = {"num_warps": blocks.warps, "num_stages": blocks.stages}
            source = ASTSource(kernel, signature, constants, aligned)
            print(triton.compile(source, GPUTarget("cuda", chip, 32), options).metadata.shared)


@pytest.mark.slow
def test_the_kernels_compile_and_fit_a_small_gpu():
    command = [sys.executable, "-c", f"from {__name__} import compile_all; compile_all()"]
    printed = subprocess.check_output(command, env=os.environ | {"TRITON_INTERPRET": "0"}).split()
    assert [int(size) <= SHARED_MEMORY for size in printed] == [True] * 9
