"""Cases of dropout, recurrent cells, branches and loops."""

import numpy as np
import tensorflow as tf

from .making import (
    CUBE,
    MATRIX,
    call,
    case,
    flow,
    ints,
    nn,
    v1,
    weights,
)

# Dropout that is switched off, and the fused cells
case("dropout", lambda x, rate: nn.dropout(x, rate), MATRIX, np.float32(0))
case(
    "dropout-by-floor",
    lambda x, keep: x / keep * tf.floor(keep + tf.random.uniform(tf.shape(x))),
    MATRIX,
    np.float32(1),
)
for frames in (False, True):
    case(
        f"noise-in-training-{frames}",
        lambda x, training: tf.cond(
            training, lambda: nn.dropout(x, 0.5) + tf.random.normal(tf.shape(x)), lambda: -x
        ),
        MATRIX,
        np.False_,
        frames=frames,
    )
CELL = (weights(6, 8), *(weights(2, seed=seed) for seed in range(3)), weights(8))
case(
    "lstm-cell",
    lambda x, c, h: list(call("LSTMBlockCell", x, c * 9, h, *CELL, use_peephole=True)),
    MATRIX,
    (3, 2),
    (3, 2),
)
for name in ("BlockLSTM", "BlockLSTMV2"):
    case(
        name,
        lambda x, c, h, n=name: [call(n, np.int64(4), x, c, h, *CELL)[i] for i in (1, 6)],
        (5, 3, 4),
        (3, 2),
        (3, 2),
    )
case(
    "block-lstm-output",
    lambda x, c, h: call("BlockLSTM", np.int64(5), x, c * 9, h, *CELL).h,
    (5, 3, 4),
    (3, 2),
    (3, 2),
)
case(
    "gru-cell",
    lambda x, h: list(
        call("GRUBlockCell", x, h, weights(6, 4), weights(6, 2), weights(4), weights(2))
    ),
    MATRIX,
    (3, 2),
)

# Branches and loops
for holds in (np.bool_(False), np.bool_(True)):
    flow(
        f"cond-{holds}",
        lambda p, x: tf.cond(p, lambda: (x @ weights(4, 2), x), lambda: (x[1:], x * x)),
        holds,
        MATRIX,
    )
    flow(
        f"cond-nested-{holds}",
        lambda p, x: (
            tf.cond(
                p,
                lambda: tf.cond(tf.reduce_sum(x) > 0, lambda: x + 1, lambda: -x),
                lambda: tf.ones([3, 4]),
            )
            + tf.cond(p, lambda: x, lambda: 2 * x)
        ),
        holds,
        MATRIX,
    )
flow(
    "cond-dead-fails",
    lambda n, x: tf.cond(n > 9, lambda: tf.reshape(x, [n]), lambda: x[0]),
    np.int32(5),
    MATRIX,
)
flow(
    "cond-constant",
    lambda x: tf.cond(
        v1.placeholder_with_default(False, []), lambda: tf.linalg.inv(x), lambda: x + 1
    ),
    (3, 3),
)
for index in (-1, 0, 1, 2, 5):
    case(
        f"case-{index}",
        lambda i, x: tf.switch_case(i, [lambda: x + 1, lambda: x * 2, lambda: -x]),
        np.int32(index),
        MATRIX,
    )


def growing(x, count):
    shapes = [tf.TensorShape([]), tf.TensorShape([None, 4])]
    return tf.while_loop(
        lambda i, y: i < count, lambda i, y: (i + 1, tf.concat([y, y[-1:] * 2], 0)), [0, x], shapes
    )


def nested(x):
    def step(i, y):
        inner = tf.while_loop(lambda j, z: j <= i, lambda j, z: (j + 1, z + x), [0, y])[1]
        return i + 1, tf.cond(tf.equal(i % 2, 0), lambda: inner * 0.5, lambda: inner - 1)

    return tf.while_loop(lambda i, y: (i < 9) & (tf.reduce_max(y) < 12), step, [0, x])


def appending(x):
    def step(i, items):
        return i + 1, items.write(i, x[i] * tf.reduce_sum(x))

    items = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    items = tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, [0, items])[1]
    return items.stack(), items.size()


def arrays(x):
    items = tf.TensorArray(tf.float32, 3, clear_after_read=False).scatter([2, 0, 1], x)
    sparse_items = tf.TensorArray(tf.float32, 3, element_shape=[2, 2]).write(1, x[:2, :2])
    return items.read(1), items.gather([2, 2]), items.concat(), sparse_items.stack()


for count in (0, 3):
    flow(f"loop-growing-{count}", growing, MATRIX, np.int32(count))
flow("loop-nested", nested, MATRIX)
flow("loop-appending", appending, MATRIX)
flow("loop-in-cond", lambda x: tf.cond(x[0, 0] < 9, lambda: nested(x)[1], lambda: x), MATRIX)
flow("arrays", arrays, MATRIX)
flow("map", lambda x: tf.map_fn(lambda row: tf.tanh(row @ weights(4, 2)) + x[0, 0, 0], x), CUBE)
flow("scan", lambda x: tf.scan(lambda h, row: tf.sin(h) * (row @ weights(4, 4)), x), (5, 3, 4))


def recurrent(kind, units=3):
    """A cell as TensorFlow 1 spells it, with one product of x and h joined."""

    def dense(x, h, gates, seed):
        joined = tf.concat([x, h], 1)
        matrix = weights(joined.shape[1], gates * units, seed=seed)
        return nn.bias_add(joined @ matrix, weights(gates * units, seed=seed))

    def lstm(x, h, c):
        i, g, f, o = tf.split(dense(x, h, 4, 0), 4, 1)
        peeped = c * weights(units) if kind == "peephole" else 1.0
        c = c * tf.sigmoid(f + peeped) + tf.sigmoid(i) * tf.tanh(g)
        return tf.tanh(c) * tf.sigmoid(o), c

    def gru(x, h, c):
        r, z = tf.split(tf.sigmoid(dense(x, h, 2, 1)), 2, 1)
        return z * h + (1 - z) * tf.tanh(dense(x, r * h, 1, 2)), c

    return {"lstm": lstm, "peephole": lstm, "gru": gru}.get(
        kind, lambda x, h, c: (nn.relu(dense(x, h, 1, 3)), c)
    )


def looped(cell, x, h, c, lengths=None, layers=1):
    def step(t, states, outputs):
        y, following = x[t], []
        for h, c in states:
            y, state = cell(y, h, c)
            following.append((y, state))
            if lengths is not None:
                ended = t >= lengths
                following[-1] = (
                    v1.where(ended, h, y),
                    c if state is c else v1.where(ended, c, state),
                )
                y = v1.where(ended, tf.zeros_like(y), y)
        return t + 1, following, outputs.write(t, y)

    steps = tf.shape(x)[0]
    start = [0, [(h, c)] * layers, tf.TensorArray(tf.float32, steps)]
    _, states, outputs = tf.while_loop(lambda t, *_: t < steps, step, start)
    return outputs.stack(), states


def unrolled(cell, x, h, c, order=range(5)):
    outputs = []
    for t in order:
        h, c = cell(x[t], h, c)
        outputs.append(h)
    return tf.stack(outputs), c


SEQUENCE = (5, 2, 4), (2, 3), (2, 3)
for kind in ("lstm", "peephole", "gru", "simple"):
    cell = recurrent(kind)
    flow(f"rnn-{kind}", lambda *a, cell=cell: looped(cell, *a), *SEQUENCE)
    flow(f"rnn-lengths-{kind}", lambda *a, cell=cell: looped(cell, *a), *SEQUENCE, ints(2, 0))
    case(f"rnn-stacked-{kind}", lambda *a, cell=cell: looped(cell, *a, layers=2), *SEQUENCE)
    for name, order in (
        ("", range(5)),
        ("-backwards", range(4, -1, -1)),
        ("-skipping", (0, 1, 3, 4)),
    ):
        case(
            f"rnn-unrolled{name}-{kind}",
            lambda *a, cell=cell, o=order: unrolled(cell, *a, o),
            *SEQUENCE,
        )
