"""Cases of arrays, indexing, segments and sparse tensors."""

import numpy as np
import tensorflow as tf

from .making import (
    CUBE,
    MATRIX,
    PICTURE,
    call,
    case,
    each,
    ints,
    longs,
    nn,
    raw,
    weights,
)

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
