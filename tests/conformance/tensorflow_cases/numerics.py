"""Cases of random numbers, linear algebra, gradients, colours, decoders and sets."""

import numpy as np
import tensorflow as tf

from .making import (
    CUBE,
    MATRIX,
    PICTURE,
    call,
    case,
    each,
    floats,
    flow,
    image,
    ints,
    longs,
    nn,
    raw,
    weights,
)

random, linalg = tf.random, tf.linalg

# Random numbers
for kind in (tf.float32, tf.float64):
    case(
        f"stateless-{kind.name}",
        lambda x, seed, k=kind: [
            draw(tf.shape(x), seed, dtype=k)
            for draw in (
                random.stateless_uniform,
                random.stateless_normal,
                random.stateless_truncated_normal,
            )
        ],
        (7, 11),
        ints(-3, 8),
    )
case(
    "stateless-integers",
    lambda seed: [
        random.stateless_uniform([9], seed, -4, 70, tf.int32),
        random.stateless_uniform([3, 3], seed, -4, 1 << 40, tf.int64),
        random.stateless_uniform([5], random.split(seed)[1], None, None, tf.int32),
        tf.cast(random.stateless_uniform([5], seed, dtype=tf.float16), tf.float32),
        raw.StatelessRandomUniform(shape=[5], seed=seed),
    ],
    longs(1 << 35, -2),
)
case(
    "seeded",
    lambda x: [
        *each("RandomUniform RandomStandardNormal TruncatedNormal", dtype=x.dtype, seed=5, seed2=9)(
            tf.shape(x)
        ),
        call("RandomUniformInt", tf.shape(x), 2, 30, seed=1, seed2=2),
        call("Multinomial", x[:1], 9, seed=3, seed2=4),
        random.stateless_categorical(x[:1], 9, [6, 7]),
    ],
    MATRIX,
)

# Linear algebra
SQUARES = weights(2, 4, 4) + np.eye(4, dtype=np.float32)[[2, 0, 1, 3]]
case("inverse", lambda a: [linalg.inv(a), linalg.inv(a, True), linalg.inv(a[0])], SQUARES)
case(
    "determinant",
    lambda a: [linalg.det(a), *linalg.slogdet(a), linalg.det(a * floats(1, 0, 1, 1))],
    SQUARES,
)
case(
    "solve",
    lambda a, b: [
        linalg.solve(a, b),
        linalg.solve(a, b, adjoint=True),
        linalg.triangular_solve(a[:1] + 2 * tf.eye(4), b),
        linalg.triangular_solve(a + 2 * tf.eye(4), b, lower=False, adjoint=True),
    ],
    SQUARES,
    (2, 4, 3),
)
case("cholesky", lambda a: linalg.cholesky(tf.matmul(a, a, transpose_b=True)), SQUARES)
case("cross", linalg.cross, (2, 3), (2, 3))
case("diagonal-tensor", lambda x: [raw.Diag(diagonal=x), raw.DiagPart(input=x[:2, :2])], MATRIX)
case("lgamma", tf.math.lgamma, floats(-3.5, -2, 0, 1e-3, 0.5, 1, 2.5, 40, 1e6, np.inf))
case("nth-element", lambda x: [call("NthElement", x, 1, reverse=r) for r in (False, True)], CUBE)
case("histogram", lambda x: tf.histogram_fixed_width(x, [-1.0, 1.5], 5), CUBE)
case(
    "extremes-beside-nan",
    lambda x: [tf.argmax(x, 1), tf.argmin(x, 1)],
    floats([np.nan, 1, 3, -2], [4, np.nan, 5, 0], [np.nan] * 4),
)
case("unravel", lambda i: [tf.unravel_index(j, [3, 4, 5]) for j in (i, i[1])], ints(0, 59, 23))
for axes, suffix in ((2, "2d"), (3, "3d")):
    case(
        f"fourier-{suffix}",
        lambda x, y, s=suffix, lengths=[2, 4, 6][-axes:]: [
            *(
                part(getattr(tf.signal, name + s)(tf.complex(x, y)))
                for name in ("fft", "ifft")
                for part in (tf.math.real, tf.math.imag)
            ),
            tf.math.imag(getattr(tf.signal, "rfft" + s)(x, lengths)),
            getattr(tf.signal, "irfft" + s)(getattr(tf.signal, "rfft" + s)(y, lengths), lengths),
        ],
        (2, 3, 5),
        (2, 3, 5),
    )


# Gradients
def gradient(*functions):
    def compute(x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            sums = [tf.reduce_sum(tf.sin(function(x))) for function in functions]
        return [tape.gradient(total, x) for total in sums]

    return compute


case(
    "gradient-of-activations",
    gradient(
        *(nn.relu, nn.relu6, nn.leaky_relu, nn.elu, nn.selu, nn.softplus, nn.softsign, tf.tanh),
        lambda x: tf.sqrt(tf.sigmoid(x)),
        lambda x: tf.math.rsqrt(tf.exp(x)) + tf.math.reciprocal(x * x + 1),
    ),
    MATRIX,
)
case(
    "gradient-of-arrays",
    gradient(
        lambda x: x[:, 1:, ::-2],
        lambda x: tf.concat([x, x[:, :1] * x], -2),
        lambda x: nn.bias_add(x, x[0, 0]),
    ),
    CUBE,
)
case(
    "gradient-of-windows",
    gradient(
        lambda x: nn.max_pool2d(x, 3, 2, "SAME"),
        lambda x: nn.avg_pool2d(x, (3, 2), 2, "SAME"),
        lambda x: nn.conv2d(x, weights(3, 3, 4, 2), 2, "SAME"),
        lambda x: tf.compat.v1.nn.fused_batch_norm(
            x, *(weights(4, seed=s) + 1 for s in range(4)), is_training=False
        )[0],
    ),
    PICTURE,
    needs_shapes=True,
)
case(
    "cross-entropy",
    lambda x, y, i: [
        *call("SoftmaxCrossEntropyWithLogits", x, nn.softmax(y)),
        *call("SparseSoftmaxCrossEntropyWithLogits", x, i),
    ],
    MATRIX,
    MATRIX,
    ints(3, 0, 1),
)

# Colours and geometry
COLOURS = weights(2, 3, 4, 3) + 0.5
case(
    "colours",
    lambda x: [
        image.rgb_to_hsv(x),
        image.hsv_to_rgb(x),
        call("AdjustContrastv2", x, 1.7),
        call("AdjustHue", x, -0.3),
        call("AdjustSaturation", x, 1.4),
    ],
    COLOURS,
)
TRANSFORMS = floats(
    [0.93, 0.7, -4.2, -0.61, 1.3, 2.13, 0, 0], [3.1, 0, -9.3, 0.1, 1, 0, 0.02, 0.05]
)
for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST"):
    case(
        f"transform-{mode}",
        lambda x, t, m=mode: [
            call("ImageProjectiveTransformV3", x, u, [5, 8], 0.5, interpolation=i, fill_mode=m)
            for u, i in ((t, "BILINEAR"), (t[:1], "NEAREST"))
        ],
        PICTURE,
        TRANSFORMS,
    )
case(
    "dilation",
    lambda x: nn.dilation2d(x, weights(3, 2, 4), [1, 2, 1, 1], "SAME", "NHWC", [1, 1, 2, 1]),
    PICTURE,
)
HOLED = np.pad(np.full((1, 1, 1, 1), np.nan, np.float32), [(0, 0), (2, 17), (3, 12), (0, 0)])
case(
    "resize-around-nan",
    lambda x: [
        image.resize(x, [9, 7], m, antialias=a)
        for m, a in (("area", False), ("lanczos3", False), ("bilinear", True))
    ],
    HOLED + weights(1, 20, 16, 1),
)
case(
    "scale-and-translate",
    lambda x: call("ScaleAndTranslate", x, [9, 5], [0.8, 1.0], [2.0, -2.5], kernel_type="box"),
    PICTURE,
)

# Texts and sets
for width in (2, 4, 100):
    case(
        f"beam-search-{width}",
        lambda x, n, w=width: [
            list(
                call("CTCBeamSearchDecoder", x * 2, n, beam_width=w, top_paths=2, merge_repeated=m)
            )
            for m in (False, True)
        ],
        (12, 3, 5),
        ints(12, 7, 2),
    )
for operation in ("union", "intersection", "a-b", "b-a"):
    case(
        f"set-{operation}",
        lambda a, b, o=operation: list(call("DenseToDenseSetOperation", a, b, set_operation=o)),
        ints([5, 1, 5, 9], [2, 2, 2, 2], [7, 0, 3, 4]),
        ints([9, 9, 1], [3, 4, 5], [4, 8, 0]),
    )


# Assertions that hold. Those that fail are in the importer's tests.
def asserting(x, limit):
    def step(count, total):
        with tf.control_dependencies([tf.debugging.assert_less(total, limit, "too much")]):
            return count + 1, total + tf.reduce_sum(x)

    checks = [
        tf.debugging.assert_greater(tf.size(x), 1, "too few"),
        tf.debugging.assert_positive(x),
    ]
    with tf.control_dependencies(checks):
        total = tf.while_loop(lambda count, _: count < 3, step, (0, 0.0))[1]
    return tf.debugging.check_numerics(total / limit, "the share")


flow("assertions", asserting, floats([1, 2], [3, 4]), np.float32(100))
