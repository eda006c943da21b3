import copy

import torch
import transformers
from torch.testing import assert_close
from transformers import LEDConfig, LEDForConditionalGeneration

from rstformer.model.config import RSTformerConfig
from rstformer.model.modeling import RSTformer
from rstformer.training.optimization import Adafactor, weight_groups

SIZES = dict(
    vocab_size=60,
    d_model=32,
    encoder_layers=2,
    decoder_layers=2,
    encoder_attention_heads=8,
    decoder_attention_heads=4,
    encoder_ffn_dim=48,
    decoder_ffn_dim=48,
    init_std=0.2,
)


def pair(seed=0, **settings):
    """Stock LED and an RSTformer with the same random weights, biases included."""
    torch.manual_seed(seed)
    config = LEDConfig(
        **SIZES, attention_window=[16, 48], max_encoder_position_embeddings=1296, max_decoder_position_embeddings=128
    )
    stock = LEDForConditionalGeneration(config).eval()
    with torch.no_grad():
        for weight in [*stock.parameters(), stock.final_logits_bias]:
            weight += 0.1 * torch.randn_like(weight)
    ours = RSTformer(RSTformerConfig.from_led(config, **settings)).eval()
    ours.load_state_dict(stock.state_dict())
    return stock, ours


def ragged(*lengths):
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    return {"input_ids": torch.randint(3, 60, mask.shape).masked_fill(mask == 0, 1), "attention_mask": mask}


def global_at(inputs, *positions):
    mask = torch.zeros_like(inputs["input_ids"])
    mask[:, list(positions)] = 1
    return {**inputs, "global_attention_mask": mask * inputs["attention_mask"]}


def gradients(model, loss):
    model.zero_grad()
    loss.backward()
    return {name: torch.zeros_like(p) if p.grad is None else p.grad.clone() for name, p in model.named_parameters()}


def assert_adafactor_equals_the_library(device, beta1):
    """Ten steps on gradients of very different sizes, some with empty rows. Halfway, ours takes the library's state."""
    stock, ours = (model.to(device) for model in pair())
    options = {"beta1": beta1, "scale_parameter": False, "relative_step": False}
    library = transformers.Adafactor(weight_groups(stock, 0.1), 0.01, **options)
    optimizer = Adafactor(weight_groups(ours, 0.1), 0.01, beta1)
    for step in range(10):
        for index, (theirs, own) in enumerate(zip(stock.parameters(), ours.parameters(), strict=True)):
            gradient = torch.randn_like(own) * 10.0 ** ((index + step) % 5 - 4)
            gradient[: index % 3] = 0
            theirs.grad, own.grad = (None, None) if (index + step) % 11 == 0 else (gradient, gradient.clone())
        library.step()
        optimizer.step()
        assert_close(ours.state_dict(), stock.state_dict(), atol=2e-6, rtol=0)
        if step == 5:
            optimizer.load_state_dict(copy.deepcopy(library.state_dict()))
