"""Cases of products, convolution and pooling."""

import numpy as np
import tensorflow as tf

from .making import (
    CUBE,
    MATRIX,
    PICTURE,
    VOLUME,
    call,
    case,
    each,
    image,
    nn,
    v1,
    weights,
)

# Products, convolution and pooling
case(
    "matmul",
    lambda x, y: [tf.matmul(x, y, True), tf.matmul(x, y, transpose_b=True)],
    MATRIX,
    MATRIX,
)
case("batch-matmul", lambda x, y: tf.matmul(x, y, adjoint_b=True), CUBE, (1, 5, 4))
case("einsum", lambda x, y: tf.einsum("...ij,kj->k...i", x, y), CUBE, MATRIX)
case("tensordot", lambda x: tf.tensordot(x, weights(4, 5), 1), CUBE)
for padding in ("SAME", "VALID"):
    case(
        f"conv-{padding}",
        lambda x, p=padding: nn.conv2d(x, weights(3, 2, 4, 5), [2, 1], p),
        PICTURE,
    )
    case(
        f"conv-dilated-{padding}",
        lambda x, p=padding: nn.conv2d(x, weights(2, 3, 4, 2), 1, p, dilations=2),
        PICTURE,
    )
    case(
        f"conv-3d-{padding}",
        lambda x, p=padding: nn.convolution(x, weights(2, 3, 2, 2, 3), 2, p),
        VOLUME,
    )
    case(
        f"depthwise-{padding}",
        lambda x, p=padding: nn.depthwise_conv2d(x, weights(3, 3, 4, 2), [1, 2, 2, 1], p),
        PICTURE,
    )
    case(
        f"atrous-{padding}",
        lambda x, p=padding: nn.atrous_conv2d(x, weights(3, 2, 4, 3), 3, p),
        PICTURE,
    )
    case(
        f"atrous-1d-{padding}",
        lambda x, p=padding: nn.with_space_to_batch(
            x,
            [2],
            p,
            lambda y, _, q: nn.relu(nn.conv1d(y, weights(3, 4, 2), 1, q) + 1),
            filter_shape=[3, 4, 2],
        ),
        (2, 9, 4),
    )
    case(
        f"atrous-depthwise-{padding}",
        lambda x, p=padding: nn.depthwise_conv2d(
            x, weights(3, 2, 4, 1), [1] * 4, p, dilations=[2, 3]
        ),
        PICTURE,
    )
    case(
        f"pool-{padding}",
        lambda x, p=padding: [pool(x, [3, 2], 2, p) for pool in (nn.max_pool2d, nn.avg_pool2d)],
        PICTURE,
    )
    case(
        f"pool-3d-{padding}",
        lambda x, p=padding: [pool(x, 2, 3, p) for pool in (nn.max_pool3d, nn.avg_pool3d)],
        VOLUME,
    )
    case(
        f"patches-{padding}",
        lambda x, p=padding: image.extract_patches(x, [1, 3, 2, 1], [1, 2, 1, 1], [1, 1, 2, 1], p),
        PICTURE,
    )
case(
    "patches-with-infinity",
    lambda x: image.extract_patches(x, [1, 2, 2, 1], [1, 1, 1, 1], [1, 1, 1, 1], "SAME"),
    np.float32([1, np.inf, 3, 4]).reshape(1, 2, 2, 1),
)
case("atrous-pool", lambda x: nn.pool(x, [2, 2], "MAX", dilations=[2, 3]), PICTURE)
case(
    "conv-padded",
    lambda x: nn.conv2d(x, weights(3, 3, 4, 2), 2, [[0, 0], [2, 0], [1, 3], [0, 0]]),
    PICTURE,
)
case(
    "conv-groups",
    lambda x: nn.conv2d(x, weights(3, 3, 2, 6), 1, "SAME"),
    PICTURE,
    needs_shapes=True,
)
case("conv-batches", lambda x: nn.conv2d(x, weights(2, 2, 2, 3), 1, "SAME"), VOLUME)
for stride, padding in ((1, "SAME"), (2, "SAME"), (3, "VALID")):
    case(
        f"conv-few-outputs-{stride}",
        lambda x, s=stride, p=padding: [
            nn.relu(nn.conv2d(x, weights(2, 9, 2, n), s, p) + weights(n)) for n in (1, 3)
        ],
        (1, 3, 205, 2),
    )
case(
    "conv-half",
    lambda x: nn.conv2d(tf.cast(tf.round(x), tf.half), weights(1, 2, 4, 3).astype("f2"), 1, "SAME"),
    PICTURE,
)
case("conv-filter-fed", lambda x, w: nn.conv2d(x, w, 1, "SAME"), PICTURE, (1, 2, 4, 3))
# TensorFlow gives every picture of a batch the answer of the first here.
case(
    "conv-mirrored",
    lambda x: call(
        "FusedPadConv2D",
        x,
        [[0, 0], [1, 1], [2, 0], [0, 0]],
        weights(3, 3, 4, 2),
        mode="REFLECT",
        strides=[1] * 4,
        padding="VALID",
    ),
    (1, 7, 6, 4),
)
for corners in (False, True):
    case(
        f"conv-resized-{corners}",
        lambda x, c=corners: call(
            "FusedResizeAndPadConv2D",
            x,
            [10, 9],
            [[0, 0], [1, 1], [2, 0], [0, 0]],
            weights(3, 3, 4, 2),
            resize_align_corners=c,
            mode="SYMMETRIC",
            strides=[1] * 4,
            padding="SAME",
        ),
        (1, 7, 6, 4),
    )
for size, padding in (
    ((14, 12), "SAME"),
    ((13, 11), "SAME"),
    ((15, 12), "VALID"),
    ((16, 13), "VALID"),
):
    case(
        f"deconv-{padding}-{size[0]}",
        lambda x, s=size, p=padding: nn.conv2d_transpose(x, weights(3, 2, 5, 4), [2, *s, 5], 2, p),
        PICTURE,
    )
case(
    "deconv-3d",
    lambda x: nn.conv3d_transpose(x, weights(2, 3, 1, 3, 2), [1, 8, 9, 8, 3], 2, "SAME"),
    VOLUME,
)
case(
    "deconv-depthwise",
    lambda x: nn.depthwise_conv2d_backprop_input(
        [2, 14, 12, 2], weights(3, 3, 2, 2), x, [1, 2, 2, 1], "SAME"
    ),
    PICTURE,
)
case(
    "pool-by-operands",
    lambda x: call("MaxPoolV2", x, [1, 2, 3, 1], [1, 1, 2, 1], padding="SAME"),
    PICTURE,
)
case("lrn", lambda x: [nn.lrn(x), nn.lrn(x, 1, 2.0, 0.5, 0.75)], PICTURE)
for training in (False, True):
    for layout, channels in (("NHWC", 4), ("NCHW", 7)):
        statistics = [np.abs(weights(channels, seed=seed)) + 0.5 for seed in range(4)]
        case(
            f"batch-norm-{layout}-{training}",
            lambda x, s=statistics, f=layout, t=training: list(
                call("FusedBatchNormV3", x, *s, data_format=f, is_training=t)[:3]
            ),
            PICTURE,
        )


def layer_norms(x):
    rows = tf.reshape(x, [1, 6, 4, 1])
    fused = v1.nn.fused_batch_norm(rows, tf.ones([6]), tf.zeros([6]), data_format="NCHW")[0]
    mean = tf.reduce_mean(x, -1, True)
    shifted = x - mean
    moments = [tf.reduce_mean(y, -1, True) for y in (shifted, tf.square(shifted))]
    variance = tf.maximum(moments[1] - tf.square(moments[0]), 0.0)
    return fused, nn.batch_normalization(x, mean, variance, weights(4), weights(4, seed=1), 1e-3)


case("layer-norm", layer_norms, CUBE)


def spatial_operators(x, layout):
    def listed(rows, columns, channels=1, batch=1):
        return (
            [batch, channels, rows, columns]
            if layout == "NCHW"
            else [batch, rows, columns, channels]
        )

    window = {"strides": listed(2, 2), "padding": "SAME", "data_format": layout}
    return [
        call("Conv2D", x, weights(3, 2, 4, 5), **window),
        call("DepthwiseConv2dNative", x, weights(3, 2, 4, 2), **window),
        call("Conv2DBackpropInput", listed(13, 12, 3, 2), weights(3, 2, 3, 4), x, **window),
        *each("MaxPool AvgPool", ksize=listed(3, 2), **window)(x),
        nn.depth_to_space(x, 2, data_format=layout),
    ]


case(
    "channels-first",
    lambda x: spatial_operators(x, "NCHW"),
    (2, 4, 7, 6),
    reference=lambda x: [
        tf.transpose(y, [0, 3, 1, 2])
        for y in spatial_operators(tf.transpose(x, [0, 2, 3, 1]), "NHWC")
    ],
)
