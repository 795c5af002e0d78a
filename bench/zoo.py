"""Networks of real size from timm, torchvision and Hugging Face, in two sets.

Kernels may be tuned on the first only. The second is for publishing: whoever profiles one of
its networks to make it faster moves it to the first, and adds another in its place.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Network:
    name: str
    library: Literal["timm", "torchvision", "transformers"]
    architecture: str  # The library's name for it.
    shape: tuple[int, ...] = (1, 3, 224, 224)
    options: dict[str, Any] = field(default_factory=dict)
    takes_tokens: bool = False
    # The attribute that is timed in place of the whole, such as a detector's backbone.
    part: str | None = None


def timm(name: str, batch: int = 1, side: int = 224) -> Network:
    row = name if batch == 1 else f"{name}-batch{batch}"
    return Network(row, "timm", name, (batch, 3, side, side))


def vision(name: str, side: int = 224, part: str | None = None, **options: Any) -> Network:
    return Network(name, "torchvision", name, (1, 3, side, side), options, part=part)


def text(name: str, architecture: str, batch: int, tokens: int, **config: Any) -> Network:
    return Network(name, "transformers", architecture, (batch, tokens), config, takes_tokens=True)


SMALL_ENCODER = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}

TUNED = [
    timm("mobilenetv3_large_100"),
    timm("efficientnet_b1", side=240),
    timm("ghostnet_100"),
    timm("densenet121"),
    timm("resnet34"),
    timm("resnext50_32x4d"),
    timm("regnety_004"),
    timm("convnext_atto"),
    timm("deit_tiny_patch16_224"),
    timm("mobilenetv2_100", batch=8),
    vision("squeezenet1_1"),
    vision("lraspp_mobilenet_v3_large", 320, weights_backbone=None),
    vision("retinanet_resnet50_fpn", 320, "backbone", weights_backbone=None),
    text("bert-small", "bert", 1, 128, **SMALL_ENCODER),
    Network("wav2vec2", "transformers", "wav2vec2", (1, 32000), {"num_hidden_layers": 4}),
    timm("mnasnet_100"),
    timm("mobilenetv4_conv_small"),
    timm("tf_efficientnetv2_b0"),
    timm("inception_v3", side=299),
    timm("seresnet50"),
    timm("regnetx_016"),
    timm("cspdarknet53", side=256),
    timm("swin_tiny_patch4_window7_224"),
    timm("mobilevit_s", side=256),
    timm("mixnet_s"),
    timm("convmixer_1024_20_ks9_p14"),
    timm("resnet18", batch=16, side=128),
    vision("shufflenet_v2_x1_0"),
    vision("deeplabv3_resnet50", weights_backbone=None),
    vision("ssdlite320_mobilenet_v3_large", 320, "backbone", weights_backbone=None),
    text("distilbert-batch4", "distilbert", 4, 64),
    Network("whisper-tiny-encoder", "transformers", "whisper", (1, 80, 3000), part="encoder"),
]

UNTUNED = [
    timm("fbnetc_100"),
    timm("mobilenetv4_conv_medium"),
    timm("efficientnetv2_rw_t"),
    timm("inception_v4", side=299),
    timm("resnetrs50"),
    timm("regnety_016"),
    timm("cspresnet50", side=256),
    timm("twins_svt_small"),
    timm("mobilevitv2_100", side=256),
    timm("resnet10t", batch=16, side=128),
    vision("shufflenet_v2_x2_0"),
    vision("fcn_resnet50", weights_backbone=None),
    vision("fasterrcnn_mobilenet_v3_large_320_fpn", 320, "backbone", weights_backbone=None),
    text("roberta-batch4", "roberta", 4, 64, num_hidden_layers=6),
    Network(
        "ast",
        "transformers",
        "audio-spectrogram-transformer",
        (1, 1024, 128),
        {"num_hidden_layers": 2},
    ),
]

SETS = {"tuned": TUNED, "untuned": UNTUNED}
