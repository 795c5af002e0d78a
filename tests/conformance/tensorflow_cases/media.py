"""Cases of pictures, sound and quantisation."""

import numpy as np
import tensorflow as tf

from .making import (
    MATRIX,
    PICTURE,
    call,
    case,
    each,
    floats,
    image,
    nn,
    raw,
)

# Pictures
for corners, centres in ((False, False), (True, False), (False, True)):
    resize = each(
        "ResizeBilinear ResizeNearestNeighbor ResizeBicubic",
        align_corners=corners,
        half_pixel_centers=centres,
    )
    case(f"resize-{corners}-{centres}", lambda x, resize=resize: resize(x, [10, 4]), (1, 7, 6, 2))
case(
    "resize-area",
    lambda x: [call("ResizeArea", x, [3, 8], align_corners=a) for a in (False, True)],
    (1, 7, 6, 2),
)
for method in ("bilinear", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"):
    case(
        f"antialias-{method}",
        lambda x, m=method: image.resize(x, [3, 9], m, antialias=True),
        (1, 7, 6, 2),
    )
BOXES = floats(
    [0, 0, 0.5, 0.5], [0.1, 0, 0.5, 0.6], [0.9, 1.2, 0.4, 0.3], [0.4, 0.4, 1, 1], [0.6, 0, 0.9, 0.2]
)
for method in ("bilinear", "nearest"):
    case(
        f"crop-{method}",
        lambda x, b, m=method: [
            image.crop_and_resize(x, b, [1, 0, 0, 1, 1], s, m, 2.0) for s in ([3, 2], [1, 4])
        ],
        PICTURE,
        BOXES,
    )
case(
    "suppress",
    lambda b, s: [
        image.non_max_suppression(b, s, 3, 0.4),
        *image.non_max_suppression_with_scores(b, s, 9, 0.4, -0.5),
    ],
    BOXES,
    (5,),
)
case(
    "suppress-softly",
    lambda b, s: [
        *image.non_max_suppression_with_scores(b, s, 4, 0.1, soft_nms_sigma=0.25),
        *call("NonMaxSuppressionV5", b, tf.abs(s), 7, 0.1, 0.3, 0.05, pad_to_max_output_size=True),
    ],
    BOXES,
    (5,),
)
case(
    "pool-indices",
    lambda x: [
        *nn.max_pool_with_argmax(x, 2, 2, "SAME"),
        *nn.max_pool_with_argmax(x, (3, 2), (1, 2), "VALID", include_batch_in_index=True),
    ],
    PICTURE,
)
case(
    "suppress-padded",
    lambda b, s: list(call("NonMaxSuppressionV4", b, s, 7, 0.4, -9.0, pad_to_max_output_size=True)),
    BOXES,
    (5,),
)
case(
    "suppress-classes",
    lambda b, s: list(
        image.combined_non_max_suppression(tf.stack([b, b * 0.9])[:, :, None], s, 2, 7, 0.4, -0.3)
    ),
    BOXES,
    (2, 5, 3),
)

# Sound
case("stft", lambda x: tf.abs(tf.signal.stft(x, 12, 5, 16)), (2, 40))
case(
    "rfft",
    lambda x: [f(tf.signal.rfft(x, [n])) for f in (tf.math.real, tf.math.imag) for n in (6, 11)],
    (2, 8),
)
case(
    "irfft",
    lambda x: [tf.signal.irfft(tf.signal.rfft(x, [8]) * (1 + 2j), [n]) for n in (6, 7)],
    (2, 8),
)
case(
    "fft",
    lambda x, y: [tf.math.angle(f(tf.complex(x, y))) for f in (tf.signal.fft, tf.signal.ifft)],
    MATRIX,
    MATRIX,
    needs_shapes=True,
)
case(
    "phases-of-real-terms",
    lambda x: tf.math.angle(tf.signal.rfft(x)),
    (12, 8),
    needs_shapes=True,
)
case("dct", lambda x: tf.signal.mfccs_from_log_mel_spectrograms(x), (2, 3, 8))
case("spectrogram", lambda x: raw.AudioSpectrogram(input=x, window_size=24, stride=10), (70, 2))
case(
    "mfcc",
    lambda x: raw.Mfcc(
        spectrogram=raw.AudioSpectrogram(
            input=x, window_size=200, stride=90, magnitude_squared=True
        ),
        sample_rate=16000,
        filterbank_channel_count=20,
    ),
    (400, 1),
)

# Quantisation
case(
    "fake-quant",
    lambda x: [
        call("FakeQuantWithMinMaxArgs", x),
        call("FakeQuantWithMinMaxVars", x, -0.7, 1.2, num_bits=4, narrow_range=True),
    ],
    MATRIX,
)
case(
    "fake-quant-channels",
    lambda x: call(
        "FakeQuantWithMinMaxVarsPerChannel", x, floats(-1, 0.2, -3, 0), floats(1, 2, -1, 0)
    ),
    MATRIX,
)
case(
    "quantize-dequantize",
    lambda x: [
        tf.quantization.quantize_and_dequantize_v2(x, -1.0, 2.0, s, 4, True) for s in (True, False)
    ],
    MATRIX,
)
for kind, stored in ((tf.quint8, [0, 3, 128, 255]), (tf.qint8, [-128, -3, 9, 127])):
    case(
        f"dequantize-{kind.name}",
        lambda x, k=kind, s=stored: [
            x
            + tf.quantization.dequantize(
                tf.constant(np.array(s, k.as_numpy_dtype), k), -1.3, 2.0, mode
            )
            for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
        ],
        (4,),
    )
