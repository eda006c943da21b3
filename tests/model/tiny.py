import torch
from transformers import LEDConfig, LEDForConditionalGeneration

from rstformer.model.config import RSTformerConfig
from rstformer.model.modeling import RSTformer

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
