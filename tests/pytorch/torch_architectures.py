"""Whole networks from torchvision, timm, torchaudio and transformers, with random weights."""

import timm
import torch
import torchaudio
import torchvision.models as vision
import transformers
from torch import nn, randint, randn
from torch_case import CASES, Case

BOTH = ("traced", "exported")
SCRIPTABLE = (*BOTH, "scripted")


class Flat(nn.Module):
    """Calls a model with the named inputs, and gives its first result."""

    def __init__(self, model, *names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


def varied(model):
    """Fresh layers often scale by 0 or 1, which would hide their faults."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
            layer.running_var.uniform_(0.7, 1.3)
            layer.running_mean.normal_(0, 0.1)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += torch.randn_like(parameter) * 0.02
    return model


def add(name, make, inputs, forms=BOTH, sizes=(2, 3), tolerance=1e-4):
    CASES[name] = Case(lambda: varied(make()), inputs, forms, sizes, tolerance)


def pictures(side):
    return lambda n: (randn(n, 3, side, side),)


def tokens(n):
    return randint(3, 50, (2, n + 5)), (torch.arange(n + 5) < torch.tensor([[99], [4]])).long()


def causal_tokens(n):
    return tokens(n)[0], torch.full((2, 1, n + 5, n + 5), -1e30).triu(1)


add(
    "resnet",
    lambda: vision.ResNet(vision.resnet.BasicBlock, [1] * 4),
    pictures(32),
    (*SCRIPTABLE, "frozen", "decomposed"),
)
add("mobilenet_v3", lambda: vision.mobilenet_v3_small(width_mult=0.25), pictures(32), SCRIPTABLE)
add(
    "shufflenet",
    lambda: vision.ShuffleNetV2([1, 2, 1], [8, 16, 32, 32, 64]),
    pictures(32),
    SCRIPTABLE,
)
add("squeezenet", vision.squeezenet1_1, pictures(48), SCRIPTABLE)
add("densenet", lambda: vision.DenseNet(4, (2, 2), 8), pictures(32), SCRIPTABLE)
add(
    "vit",
    lambda: vision.VisionTransformer(16, 4, 2, 2, 16, 32),
    pictures(16),
    (*SCRIPTABLE, "decomposed"),
)
add(
    "swin",
    lambda: vision.SwinTransformer([2, 2], 8, [2, 1], [2, 2], [3, 3]),
    pictures(16),
    SCRIPTABLE,
)
add(
    "convnext",
    lambda: timm.create_model("convnextv2_atto", depths=(1,) * 4, dims=(8,) * 4),
    pictures(32),
    SCRIPTABLE,
)
add("efficientnet", lambda: timm.create_model("test_efficientnet_gn"), pictures(32))
add("nfnet", lambda: timm.create_model("test_nfnet"), pictures(32))
add("eva", lambda: timm.create_model("eva02_tiny_patch14_224", img_size=28, depth=1), pictures(28))

AUDIO = torchaudio.models
add(
    "mfcc",
    lambda: torchaudio.transforms.MFCC(n_mfcc=8, melkwargs={"n_mels": 16}),
    lambda n: (randn(2, n * 600),),
    SCRIPTABLE,
)
add(
    "resample",
    lambda: torchaudio.transforms.Resample(48000, 16000),
    lambda n: (randn(2, n * 100),),
    SCRIPTABLE,
)
add(
    "conformer",
    lambda: AUDIO.Conformer(8, 2, 16, 1, 3),
    lambda n: (randn(2, n + 4, 8), torch.tensor([n + 4, 3])),
    ("scripted",),
)
add(
    "conv_tasnet",
    lambda: AUDIO.ConvTasNet(2, 4, 8, 3, 4, 8, 2, 1),
    lambda n: (randn(1, 1, n * 21),),
    SCRIPTABLE[1:],
)

SMALL = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT = ("input_ids", "attention_mask")


def hub(name, inputs=tokens, names=TEXT, forms=(*BOTH, "dynamic"), **settings):
    def make():
        config = transformers.AutoConfig.for_model(name, use_cache=False, **settings)
        return Flat(transformers.AutoModel.from_config(config), *names)

    add(name, make, inputs, forms)


hub("bert", forms=(*BOTH, "dynamic", "decomposed"), intermediate_size=32, **SMALL)
hub("roberta", intermediate_size=32, **SMALL)
hub(
    "deberta-v2",
    forms=BOTH,
    intermediate_size=32,
    relative_attention=True,
    pos_att_type=["c2p", "p2c"],
    **SMALL,
)
hub("gpt2", causal_tokens, **SMALL)
hub("llama", causal_tokens, intermediate_size=32, num_key_value_heads=1, **SMALL)
hub(
    "t5",
    lambda n: (*tokens(n), tokens(1)[0]),
    (*TEXT, "decoder_input_ids"),
    BOTH,
    d_kv=8,
    d_ff=32,
    **SMALL,
)
hub(
    "segformer",
    pictures(32),
    ["pixel_values"],
    BOTH,
    depths=[1] * 4,
    hidden_sizes=[8] * 4,
    num_attention_heads=[1] * 4,
)
hub(
    "wav2vec2",
    lambda n: (randn(1, n * 400),),
    ["input_values"],
    BOTH,
    conv_dim=[8] * 7,
    intermediate_size=32,
    num_conv_pos_embeddings=4,
    num_conv_pos_embedding_groups=2,
    **SMALL,
)
