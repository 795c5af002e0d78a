"""Cases for keras_cases.py whose Lambda layers call the functions of K, tf and keras.ops."""

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from tf_keras import backend as K

STEPS, PICTURE, SIGNAL = (5, 4), (6, 8, 3), (70,)


def distance(pair):
    a, b = pair
    return K.sqrt(K.maximum(K.sum(K.square(a - b), axis=1, keepdims=True), K.epsilon()))


def folded(x):
    steps, width = K.shape(x)[1], x.get_shape().as_list()[-1]
    return K.reshape(x, (-1, steps * 2, *K.int_shape(x)[3:], width // 2))


def scaled(factor):
    return lambda x, shift=0.5: x * factor + shift


BACKEND = [
    lambda x: [K.sum(x, 1), K.mean(x, axis=-1, keepdims=True), K.max(x, (1, 2)), K.min(x, 1)],
    lambda x: [K.std(x, 1), K.var(x, -1), K.prod(x, 1), K.cumsum(x, 1)],
    lambda x: [K.sqrt(x), K.abs(x), K.exp(x), K.log(K.square(x) + 1), K.pow(x, 3), K.sign(x)],
    lambda x: [K.clip(x, -0.5, 0.25), K.clip(x, 0.1, None), K.maximum(x, 0.2), K.round(x * 3)],
    lambda x: [K.relu(x, 0.1, 1.0), K.elu(x, 0.5), K.hard_sigmoid(x), K.softmax(x, 1), K.tanh(x)],
    lambda x: [K.l2_normalize(x, axis=1), K.argmax(x), K.cast(K.greater(x, 0), K.floatx())],
    lambda x: [K.expand_dims(x), K.squeeze(x[:, :1], 1), K.permute_dimensions(x, (0, 2, 1))],
    lambda x: [K.concatenate([x, -x]), K.stack([x, x**2], 1), K.batch_flatten(x), K.reverse(x, 1)],
    lambda x: [K.repeat(x[:, 0], 3), K.repeat_elements(x, 2, 1), K.tile(x, [1, 2, 1])],
    lambda x: [
        K.batch_dot(x, x, axes=[2, 2]),
        K.batch_dot(x[:, 0], x[:, 1]),
        K.dot(x, tf.ones((4, 2))),
    ],
    lambda x: [K.batch_dot(x, K.permute_dimensions(x, (0, 2, 1))), K.dot(x, tf.ones((2, 4, 3)))],
    lambda x: [K.switch(x[:, :, 0] > 0, x, K.zeros_like(x)), K.temporal_padding(x, (2, 1))],
    lambda x: [K.one_hot(K.argmax(x), 4), x * K.constant([1, 2, 3, 4]), K.sum([x, x * x], axis=0)],
    lambda x: [K.in_train_phase(x * 0, x), K.any(x > 1, axis=1), x / np.sqrt(x.shape[-1])],
    folded,
    scaled(3.0),
]

TENSORFLOW = [
    lambda x: [tf.reduce_mean(x, axis=1), tf.math.reduce_std(x, -1), tf.norm(x, axis=-1)],
    lambda x: [tf.nn.softmax(x, axis=1), tf.nn.leaky_relu(x, 0.1), tf.nn.gelu(x), tf.nn.swish(x)],
    lambda x: tf.split(x, 2, axis=-1) + tf.unstack(x, axis=1) + list(tf.nn.moments(x, [1])),
    lambda x: [tf.split(x, 1, 1)[0], tf.math.top_k(x, 2)[0], tf.sort(x, 1), tf.argsort(x)],
    lambda x: [tf.where(x > 0, x, 0.0), tf.pad(x, [[0, 0], [1, 1], [0, 2]], "REFLECT")],
    lambda x: [
        tf.matmul(x, x, transpose_b=True),
        tf.einsum("btd,bsd->bts", x, x),
        x @ tf.ones((4, 2)),
    ],
    lambda x: [tf.tensordot(x, tf.ones((4, 5)), [[1, 2], [1, 0]]), tf.gather(x, [3, 0], axis=2)],
    lambda x: [
        x[:, tf.newaxis, ..., ::-1],
        tf.reshape(x, [tf.shape(x)[0], -1]),
        tf.transpose(x, [0, 2, 1]),
    ],
    lambda x: [tf.cast(x * 9, tf.int32) // 2, tf.one_hot(tf.argmax(x, -1), 4, 2.0, -1.0), x % 0.3],
    lambda x: [
        x * tf.range(4.0),
        tf.clip_by_value(x, 0, 1),
        ~(x > 0) & (x < -1),
        tf.math.sin(x * np.pi),
    ],
    lambda x: [
        tf.keras.backend.sum(x, 1),
        tf.squeeze(tf.expand_dims(x, 1), 1),
        tf.multiply(*[x, x]),
    ],
]

PICTURES = [
    lambda x: [tf.image.resize(x, (9, 5)), tf.image.resize(x, [3, 4], method="nearest")],
    lambda x: tf.image.resize(x, tf.shape(x)[1:3] * 2, tf.image.ResizeMethod.BICUBIC),
    lambda x: tf.compat.v1.image.resize_images(x, (9, 11), align_corners=True),
    lambda x: [
        tf.compat.v1.image.resize_bilinear(x, (4, 9)),
        tf.compat.v1.image.resize(x, (9, 5), 1),
    ],
    lambda x: [tf.image.rgb_to_grayscale(x), tf.image.grayscale_to_rgb(x[..., :1])],
    lambda x: [
        tf.image.flip_left_right(x),
        tf.image.flip_up_down(x),
        tf.image.rgb_to_hsv(tf.sigmoid(x)),
    ],
    lambda x: [tf.image.per_image_standardization(x), tf.image.crop_to_bounding_box(x, 1, 2, 3, 4)],
    lambda x: tf.image.convert_image_dtype(tf.cast(tf.abs(x) * 50, tf.uint8), tf.float32),
    lambda x: [tf.nn.space_to_depth(x, 2), tf.nn.lrn(x, 1), tf.nn.max_pool(x, 2, 2, "SAME")],
    lambda x: [K.resize_images(x, 2, 3, "channels_last"), K.spatial_2d_padding(x)],
    lambda x: [
        tf.keras.applications.vgg16.preprocess_input(x * 99),
        tf.keras.applications.densenet.preprocess_input(x * 99),
        tf.keras.applications.xception.preprocess_input(x * 99),
        tf.keras.applications.efficientnet.preprocess_input(x * 99),
    ],
]

SIGNALS = [
    lambda x: tf.abs(tf.signal.stft(x, 15, 8)),
    lambda x: tf.math.real(tf.signal.stft(x, 16, 6, 32, pad_end=True)),
    lambda x: [tf.math.imag(tf.signal.rfft(x)), tf.signal.frame(x, 9, 4)],
]

OPERATIONS = [
    lambda x: [
        ops.sum(x, 1),
        ops.mean(x, axis=-1, keepdims=True),
        ops.std(x, 1),
        ops.argmax(x, -1),
    ],
    lambda x: [ops.sqrt(ops.abs(x)), ops.maximum(x, 0.5), ops.clip(x, -1, 0.5), ops.power(x, 2)],
    lambda x: [ops.softmax(x), ops.gelu(x), ops.leaky_relu(x, 0.1), ops.silu(x), ops.elu(x, 0.5)],
    lambda x: [ops.reshape(x, (ops.shape(x)[0], -1)), ops.transpose(x, (0, 2, 1)), ops.flip(x, 1)],
    lambda x: [ops.concatenate([x, x], axis=-1), ops.stack([x, -x], 1), *ops.split(x, 2, axis=2)],
    lambda x: [ops.normalize(x), ops.norm(x, axis=1), ops.take(x, [1, 0], axis=1), ops.sort(x)],
    lambda x: [
        ops.where(x > 0, x, 0),
        ops.cast(ops.not_equal(x, 0), "float32"),
        ops.tile(x, [2, 1]),
    ],
    lambda x: [
        ops.einsum("btd,bsd->bts", x, x),
        ops.pad(x, [[0, 0], [1, 0], [0, 2]], constant_values=1),
    ],
    lambda x: [
        ops.expand_dims(x, -1),
        x + ops.arange(4, dtype="float32"),
        ops.repeat(x, 2, axis=1),
    ],
    lambda x: [keras.activations.hard_sigmoid(x), keras.activations.relu(x, max_value=1.0)],
    keras.activations.mish,
    ops.tanh,
    scaled(-2),
]


def each(k, functions, x):
    return [k.Lambda(function)(x) for function in functions]


def activations(k, x):
    return [k.Dense(4, function)(x) for function in (lambda x: ops.sin(x) * 2, k.Lambda(scaled(2)))]


def masks(k, tokens):
    """A Lambda ends a mask, unless it hands its input on."""
    x = k.Embedding(7, 3, mask_zero=True)(tokens)
    return [k.GRU(2)(y) for y in each(k, [lambda x: x, lambda x: x * 1], x)]


def own_mask(k, tokens):
    x = k.Embedding(7, 3, mask_zero=True)(tokens)
    return k.GRU(2)(k.Lambda(lambda x: x * 2, mask=lambda x, mask: mask)(x))


def keras_2(tokens):
    return {
        "lambdas": (
            [STEPS, STEPS, PICTURE, SIGNAL],
            lambda k, x, y, picture, signal: [
                each(k, BACKEND + TENSORFLOW, x),
                each(k, PICTURES, picture),
                each(k, SIGNALS, signal),
                k.Lambda(distance)([x, y]),
                k.Lambda(lambda x, by: x / by, arguments={"by": 4})(x),
            ],
        ),
        "lambda_masks": ([tokens], masks),
    }


def keras_3(tokens):
    return {
        "lambdas": ([STEPS], lambda k, x: [each(k, OPERATIONS, x), activations(k, x)]),
        "lambda_masks": ([tokens], lambda k, x: [masks(k, x), own_mask(k, x)]),
    }
