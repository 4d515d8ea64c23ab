"""Attention, convolution and layer norm."""

import itertools

import cupy as cp
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from peers.miniapps.data import f32, noise, tensor
from peers.miniapps.device import graph, kernels
from peers.miniapps.timing import library, variant


def attention() -> None:
    q, k, v = (
        tensor(f32(2) * noise(seed, 32 * 2048 * 128)).half().reshape(1, 32, 2048, 128)
        for seed in (1, 2, 3)
    )
    for causal, (label, backend) in itertools.product(
        (False, True),
        (("FlashAttention-2", SDPBackend.FLASH_ATTENTION), ("cuDNN", SDPBackend.CUDNN_ATTENTION)),
    ):
        with sdpa_kernel(backend):
            library(
                "attention" + "_causal" * causal,
                f"torch SDPA, {label}",
                lambda: F.scaled_dot_product_attention(q, k, v, is_causal=causal),
            )


def conv() -> None:
    x, w, bias = (
        tensor(noise(1, 64 * 128 * 56 * 56)),
        tensor(noise(2, 128 * 128 * 9)) / 16,
        tensor(noise(3, 128)),
    )
    nhwc = (
        x.half().reshape(64, 56, 56, 128).permute(0, 3, 1, 2),
        w.half().reshape(128, 3, 3, 128).permute(0, 3, 1, 2),
        bias.half(),
    )
    for name, layout, data, view in (
        (
            "conv_f32",
            "NCHW, no TF32",
            (x.reshape(64, 128, 56, 56), w.reshape(128, 128, 3, 3), bias),
            lambda out: out,
        ),
        ("conv_f16", "NHWC", nhwc, lambda out: out.permute(0, 2, 3, 1)),
    ):
        library(
            name,
            f"cuDNN, {layout}, fused bias and ReLU",
            lambda: torch.cudnn_convolution_relu(*data, (1, 1), (1, 1), (1, 1), 1),
            view,
        )
        library(
            name,
            f"cuDNN, {layout}, then bias and ReLU",
            lambda: F.conv2d(*data, padding=1).relu_(),
            view,
        )


def layernorm() -> None:
    x, gain, bias = (
        tensor(noise(seed, n)).half() for seed, n in ((1, 32768 * 4096), (2, 4096), (3, 4096))
    )
    library(
        "layernorm",
        "torch layer_norm",
        lambda: F.layer_norm(x.view(32768, 4096), (4096,), gain, bias),
    )
    k, arrays = (
        kernels("layernorm"),
        [cp.from_dlpack(t) for t in (x, gain, bias, torch.empty_like(x))],
    )
    variant(
        "layernorm",
        "CUDA: a row in one block's registers",
        graph(lambda: k("normalise", 32768, 128, *arrays)),
        lambda: arrays[3],
    )
