"""Cases of element-wise operators and reductions."""

import numpy as np
import tensorflow as tf

from .making import (
    CUBE,
    MATRIX,
    PICTURE,
    SPECIAL,
    WHOLE,
    call,
    case,
    each,
    floats,
    ints,
    nn,
    raw,
    v1,
    weights,
)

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
