"""Small TensorFlow graphs, one or more for each operator, and TensorFlow's answers to them."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

v1, raw, nn, image = tf.compat.v1, tf.raw_ops, tf.nn, tf.image


@dataclass
class Case:
    name: str
    function: object
    inputs: tuple  # Arrays; a shape stands for seeded noise.
    frames: bool = False  # Whether control flow is spelt with Switch and Merge.
    needs_shapes: bool = False  # Whether Forerun refuses it where the file leaves shapes open.
    reference: object = None  # Gives the answers, where TensorFlow's CPU cannot run `function`.

    def arrays(self):
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        return [
            rng.standard_normal(each, np.float32) if isinstance(each, tuple) else np.asarray(each)
            for each in self.inputs
        ]

    def graph(self, called=False, free_batch=False):
        """A GraphDef from x0, x1, ... to y0, y1, ..., and the number of outputs."""
        (v1.disable_control_flow_v2 if self.frames else v1.enable_control_flow_v2)()
        try:
            with tf.Graph().as_default() as graph:
                inputs = []
                for name, array in self.feed().items():
                    is_free = free_batch and array.ndim > 1
                    shape = [None, *array.shape[1:]] if is_free else array.shape
                    inputs.append(v1.placeholder(array.dtype, shape, name))
                function = tf.function(self.function, autograph=False) if called else self.function
                outputs = tf.nest.flatten(function(*inputs))
                for index, output in enumerate(outputs):
                    tf.identity(output, f"y{index}")
        finally:
            v1.enable_control_flow_v2()
        return graph.as_graph_def(), len(outputs)

    def feed(self):
        return {f"x{index}": array for index, array in enumerate(self.arrays())}

    def answers(self):
        graph_def, count = replace(self, function=self.reference or self.function).graph()
        config = v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with tf.Graph().as_default(), v1.Session(config=config) as session:
            tf.import_graph_def(graph_def, name="")
            feed = {f"{name}:0": array for name, array in self.feed().items()}
            return [np.asarray(y) for y in session.run([f"y{i}:0" for i in range(count)], feed)]

    def files(self):
        """The graph as bytes, by how much it says of its inputs' shapes, and inside a function."""
        files = {"static": self.graph()[0].SerializeToString()}
        if not self.frames:
            files["called"] = self.graph(called=True)[0].SerializeToString()
        if self.needs_shapes:
            return files
        # TensorFlow writes a shape that it knows as a constant, so it must not know this one.
        graph_def, _ = self.graph(free_batch=True)
        files["batch"] = graph_def.SerializeToString()
        shapes = [node.attr["shape"].shape for node in graph_def.node if node.op == "Placeholder"]
        for shape in shapes:
            for dim in shape.dim:
                dim.size = -1
        files["free"] = graph_def.SerializeToString()
        for shape in shapes:
            del shape.dim[:]
            shape.unknown_rank = True
        return files | {"open": graph_def.SerializeToString()}


CASES = []


def case(name, function, *inputs, **options):
    CASES.append(Case(name, function, inputs, **options))


def flow(name, function, *inputs, **options):
    case(f"{name}-functional", function, *inputs, **options)
    case(f"{name}-frames", function, *inputs, frames=True, **options)


def weights(*shape, seed=0):
    rng = np.random.default_rng([seed, *shape])
    return (rng.integers(-8, 9, shape) / 16).astype(np.float32)


def ints(*values):
    return np.array(values, np.int32)


def longs(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def each(names, **attributes):
    """A function that gives the results of all the raw operators that are named."""
    return lambda *inputs: [call(name, *inputs, **attributes) for name in names.split()]


def call(name, *inputs, **attributes):
    keys = [
        argument.name.replace("reduction_indices", "axis")
        for argument in op_def_registry.get(name).input_arg
    ]
    return getattr(raw, name)(**dict(zip(keys, inputs, strict=True)), **attributes)


MATRIX, CUBE, PICTURE, VOLUME = (3, 4), (2, 3, 4), (2, 7, 6, 4), (1, 4, 5, 4, 2)
WHOLE = ints(-7, -3, 0, 2, 5, 12), ints(2, -2, 3, 7, -3, 4)
SPECIAL = floats(0, -0.0, 1.5, -2.5, np.inf, -np.inf, np.nan)

# Element-wise
case("unary", each("Abs Neg Sign Floor Ceil Round Rint Square Exp Expm1 Erf Erfc"), MATRIX)
case("angles", each("Sin Cos Tan Atan Sinh Cosh Tanh Asinh"), MATRIX)
case("inverse-angles", each("Asin Acos Atanh"), floats(-0.9, 0.1, 0.7))
case("positive", each("Sqrt Rsqrt Log Log1p Acosh Reciprocal Inv"), floats(1.1, 2.5, 40))
case("activations", each("Relu Relu6 LeakyRelu Elu Selu Sigmoid Softplus Softsign"), MATRIX)
case("special", each("IsNan IsInf IsFinite"), SPECIAL)
case("binary", each("Add AddV2 Sub Mul Div RealDiv Maximum Minimum Atan2"), (2, 1, 4), (3, 1))
case(
    "division", each("FloorDiv FloorMod Mod TruncateMod TruncateDiv SquaredDifference"), (5,), (5,)
)
case("whole-division", each("Div FloorDiv FloorMod Mod TruncateDiv TruncateMod"), *WHOLE)
case("bits", each("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift"), *WHOLE)
case("invert", lambda x, y: [raw.Invert(x=x), raw.Invert(x=y)], WHOLE[0], np.uint8([0, 7, 255]))
case("guarded", each("DivNoNan MulNoNan Xdivy Xlogy Xlog1py"), floats(0, 0, 2), floats(0, 3, 4))
case("power", each("Pow"), floats(0.5, 2, 3), (2, 3))
case("compare", each("Equal NotEqual Less LessEqual Greater GreaterEqual"), WHOLE[0], np.int32(2))
case("nearly-equal", each("ApproximateEqual", tolerance=0.7), MATRIX, MATRIX)
case("logic", lambda x, y: [(x > 0) & (y > 0), (x > 0) | ~(y > 0)], MATRIX, MATRIX)
case("select-rows", lambda c, x, y: v1.where(c > 0, x, y), (3,), MATRIX, MATRIX)
case("select", lambda c, x: tf.where(c > 0, x, 2.0), (4,), MATRIX)
case(
    "clip",
    lambda x, y: [call("ClipByValue", x, -0.5, 0.5), call("ClipByValue", x, y, y + 1)],
    (5,),
    (5,),
)
case("add-n", lambda x, y: tf.add_n([x, y, x]), MATRIX, MATRIX)
case("bias", lambda x: [nn.bias_add(x, weights(4)), nn.bias_add(x, weights(7), "NCHW")], PICTURE)
case("cast", lambda x: [tf.cast(x * 9, t) for t in (tf.int32, tf.bool, tf.half, tf.double)], MATRIX)
case(
    "constants",
    lambda x: [
        x + v1.constant([1.0, 2.0], shape=[3, 4]) + tf.constant(2.5, shape=[3, 4]),
        tf.cast(tf.constant([1.5], tf.bfloat16), tf.float32),
        *(tf.constant(3, t, [2]) for t in (tf.int8, tf.uint16, tf.int64, tf.uint64, tf.half)),
        tf.constant([True, False]),
        tf.zeros([0, 2]),
    ],
    MATRIX,
)

# Reductions
for keep in (False, True):
    reduce = each("Sum Mean Prod Min Max EuclideanNorm", keep_dims=keep)
    case(f"reduce-{keep}", lambda x, reduce=reduce: reduce(x, [0, -1]), CUBE)
case("reduce-no-axes", lambda x: tf.reduce_sum(x, []), MATRIX)
case("reduce-by-rank", lambda x: tf.reduce_mean(x, tf.range(1, tf.rank(x))), CUBE)
case("reduce-by-input", tf.reduce_max, CUBE, ints(1))
case("reduce-flags", lambda x: each("All Any")(x > -0.5, 1), MATRIX)
case("arg", lambda x: [tf.argmax(x, 1), tf.argmin(x, -1, tf.int32)], CUBE)
case("running", lambda x: [tf.cumsum(x, 1, True, True), tf.math.cumprod(x, -1)], CUBE)
case("softmax", each("Softmax LogSoftmax L2Loss"), CUBE)
case("top-k", lambda x, k: list(nn.top_k(x, k)), CUBE, np.int32(2))
case("in-top-k", lambda x, targets: nn.in_top_k(targets, x, 2), MATRIX, ints(0, 3, 1))
case(
    "in-top-k-undecided",
    lambda x, targets: nn.in_top_k(targets, x, 2),
    np.float32([[1, 2, 3], [1, np.nan, 3], [1, 2, np.inf], [1, 2, 3], [1, 2, 3]]),
    ints(2, 2, 2, 3, -1),
)
case("bucketize", each("Bucketize", boundaries=[-3.0, 0.0, 4.5]), WHOLE[0])
case("search", each("LowerBound UpperBound"), floats([0, 1, 1, 3]), floats([1, -1, 2, 9]))

# Arrays
case("measures", lambda x: [*each("Shape Size Rank")(x), *raw.ShapeN(input=[x, x[0]])], CUBE)
case("same", each("Identity StopGradient Snapshot PreventGradient ZerosLike OnesLike"), MATRIX)
case("ensure", lambda x: tf.ensure_shape(x, [None, 4]), MATRIX)
case("fill", lambda shape, x: tf.fill(shape, x), ints(2, 3), ())
case("range", lambda n, x: [tf.range(1, n, 2), call("LinSpace", x, 3.0, n)], np.int32(6), ())
case(
    "broadcast",
    lambda x, y: tf.broadcast_to(x, call("BroadcastArgs", tf.shape(x), y)),
    (3, 1),
    ints(2, 1, 4),
)
case("bitcast", lambda x: [tf.bitcast(x, tf.int32), tf.bitcast(x, tf.uint8)], MATRIX)
case("tile", lambda x: tf.tile(x, [2, 1, 3]), CUBE)
case("reshape", lambda x: [tf.reshape(x, [4, -1]), tf.squeeze(tf.expand_dims(x, -2), [2])], CUBE)
case("squeeze-all", tf.squeeze, (1, 3, 1))
case("transpose", lambda x: [tf.transpose(x, [1, 2, 0]), tf.transpose(x)], CUBE)
case("reverse", lambda x: [tf.reverse(x, [0, -1]), call("Reverse", x, [False, True, False])], CUBE)
case("reverse-sequence", lambda x, n: tf.reverse_sequence(x, n, 2, 0), CUBE, ints(3, 0))
case("roll", lambda x: tf.roll(x, [1, -6], [0, 2]), CUBE)
case("join", lambda x, y: [tf.concat([x, y, x], -1), tf.stack([x, y], 1)], MATRIX, MATRIX)
case("split", lambda x: [tf.split(x, 2, 2), tf.split(x, [1, -1], 1), tf.unstack(x, axis=-2)], CUBE)
for mode in ("CONSTANT", "REFLECT", "SYMMETRIC"):
    case(f"pad-{mode}", lambda x, mode=mode: tf.pad(x, [[1, 2], [0, 3]], mode, 0.5), MATRIX)
case(
    "slice",
    lambda x, i: [tf.slice(x, [0, 1, 2], [-1, 2, 1]), tf.slice(x, [i, 0, i], [1, -1, 2])],
    CUBE,
    np.int32(1),
)
case(
    "strided-slice",
    lambda x, i: [
        x[..., None, -1],
        x[None, 1, ::-2, 1:],
        x[:, i, i:],
        x[-1, ..., 3:0:-1, None],
        x[i, ..., -i],
    ],
    CUBE,
    np.int32(1),
)
case(
    "slice-update",
    lambda x, y: call("TensorStridedSliceUpdate", x, [0, 1], [3, 4], [2, 1], y),
    MATRIX,
    (2, 3),
)
case("depth", lambda x: [nn.depth_to_space(x, 2), nn.space_to_depth(x, 2)], (1, 4, 6, 8))
case("to-batch", lambda x: tf.space_to_batch(x, [2, 3], [[1, 0], [2, 1]]), PICTURE)
case("to-space", lambda x: tf.batch_to_space(x, [2, 3], [[1, 0], [0, 2]]), (12, 2, 3, 2))

# Indexing
INDICES = ints([1, 0], [0, 2])
case("gather", lambda x, i: [tf.gather(x, i, axis=2), tf.gather(x, i, batch_dims=1)], CUBE, INDICES)
case("gather-nd", tf.gather_nd, CUBE, INDICES)
case(
    "scatter",
    each("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax"),
    CUBE,
    INDICES,
    (2, 4),
)
case("scatter-nd", lambda i, x: tf.scatter_nd(i, x, [3, 4]), ints([1], [1], [0]), MATRIX)
case("one-hot", lambda i: [tf.one_hot(i - 1, 3), tf.one_hot(i, 2, 5, -1, axis=1)], INDICES)
case("where", lambda x: [tf.where(x > 0), tf.boolean_mask(x, x[:, 0] > 0)], MATRIX)
case("partition", lambda x, i: tf.dynamic_partition(x, i, 3), MATRIX, ints(2, 0, 2))
case("stitch", lambda i, x, y: tf.dynamic_stitch([i, 1], [x, y]), ints(3, 0, 2), MATRIX, (4,))
case(
    "permutation",
    lambda x: [tf.math.invert_permutation(x), *call("ListDiff", x, [1, 7])],
    ints(2, 0, 3, 1),
)
case("band", lambda x: [tf.linalg.band_part(x, -1, 0), tf.linalg.band_part(x, 1, 2)], CUBE)
case("diagonal", lambda x: [tf.linalg.diag(x, k=k, padding_value=2) for k in (-1, 0, 2)], MATRIX)
case("diagonal-part", lambda x: [tf.linalg.diag_part(x, k=k) for k in (-1, 0, 2)], CUBE)
case("set-diagonal", lambda x, y: [tf.linalg.set_diag(x, y, k=k) for k in (0, 1)], CUBE, (2, 3))
case("sort", lambda x: [tf.sort(x), tf.argsort(x, 0, "DESCENDING")], MATRIX)
case("repeat", lambda x, n: tf.repeat(x, n, 0), MATRIX, ints(2, 0, 1))

# Segments and sparse tensors
case(
    "segments",
    each("SegmentSum SegmentMean SegmentProd SegmentMin SegmentMax"),
    MATRIX,
    ints(0, 0, 2),
)
unsorted = each("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMin UnsortedSegmentMax")
case("unsorted-segments", lambda x, i: unsorted(x, i, 3), (4, 2), ints(2, -1, 0, 2))
case(
    "sparse-segments",
    each("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN"),
    MATRIX,
    ints(2, 1, 1),
    ints(0, 0, 2),
)
case("unique", lambda x: list(tf.unique_with_counts(x)), ints(4, 1, 4, 4, 9, 1))
case(
    "bincount",
    lambda i, w: [tf.math.bincount(i, w, maxlength=2), call("DenseBincount", i, 4, tf.zeros([0]))],
    INDICES,
    (2, 2),
)
for merges, blank in ((True, -1), (False, 1)):
    case(
        f"greedy-decoding-{merges}",
        lambda x, n, m=merges, b=blank: list(
            call("CTCGreedyDecoder", x, n, merge_repeated=m, blank_index=b)
        ),
        (9, 3, 3),
        ints(9, 0, 5),
    )
PLACES = longs([0, 1], [0, 3], [2, 0])


def sparse(places, values):
    return tf.SparseTensor(places, values, [4, 4])


case(
    "to-dense",
    lambda i, x: tf.sparse.to_dense(tf.sparse.reshape(sparse(i, x), [-1, 8])),
    PLACES,
    (3,),
)
case(
    "sparse-product",
    lambda i, x: tf.sparse.sparse_dense_matmul(sparse(i, x), weights(4, 2)),
    PLACES,
    (3,),
)
case(
    "fill-rows",
    lambda i, x: list(call("SparseFillEmptyRows", i, x, longs(4, 4), 9.0)),
    PLACES,
    (3,),
)
case(
    "embedding",
    lambda i, ids: nn.safe_embedding_lookup_sparse(weights(5, 3), sparse(i, ids)),
    PLACES,
    longs(4, 1, 4),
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
