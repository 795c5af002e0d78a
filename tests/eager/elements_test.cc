// Tensors of strings, booleans in the caller's memory, and axes that are named twice.

#include "forerun/forerun.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

TEST(Strings, AreCopiedViewedComparedAndPrinted) {
  const std::string long_text(100, 'x');
  Tensor x = Tensor::of<std::string>({2, 2}, {"a", long_text, "\u00e9\n", ""});
  const Tensor turned = x.permute({1, 0}).contiguous(), copy = x.clone();
  x.at<std::string>({0, 1}) = "b";
  EXPECT_TRUE(
      array_equal(turned, Tensor::of<std::string>({2, 2}, {"a", "\u00e9\n", long_text, ""})));
  EXPECT_TRUE(array_equal(turned.permute({1, 0}), copy));
  EXPECT_FALSE(array_equal(x, copy));
  EXPECT_EQ(to_string(x), "[['a' 'b']\n ['\u00e9\\x0a' '']]");
  x.batch(1).fill(x.batch(0));
  EXPECT_EQ(to_string(concatenate({x.batch(1), x.batch(0)}, 1)), "[['a' 'b' 'a' 'b']]");
}

TEST(Strings, AreRefusedWhereNumbersAreNeeded) {
  const Tensor x = Tensor::of<std::string>({1, 1}, {"1"}), one = Tensor::of<float>({1, 1}, {1});
  const std::function<void()> actions[] = {[&] { x.cast(DType::int32); },
                                           [&] { one.cast(DType::string); },
                                           [&] { x + one; },
                                           [&] { sum(x); },
                                           [&] { argmax(x); },
                                           [&] { softmax(x); },
                                           [&] { top_k(x, 1); },
                                           [&] { matmul(x, one); },
                                           [&] { dot(x, x); },
                                           [&] { x.item(); },
                                           [&] { x.clone().fill(1); },
                                           [&] { x.clone() += one; },
                                           [&] { where(x, one, one); },
                                           [&] { add(one, one, x); }};
  for (const auto& action : actions)
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, "string", error_of(action));
}

TEST(Booleans, AreTrueWhateverTheirByte) {
  const std::array<uint8_t, 3> bytes{255, 0, 2};
  const Tensor plain = Tensor::of<bool>({3}, {true, false, true});
  for (const Tensor& odd :
       {Tensor::wrap(DType::boolean, {3}, std::as_bytes(std::span(bytes))),
        Tensor::copy_of(DType::boolean, {3}, std::as_bytes(std::span(bytes)))}) {
    EXPECT_TRUE(is_close(odd.cast(DType::float32), {1, 0, 1}, 0));
    EXPECT_TRUE(same_bits(odd.clone(), plain));
    EXPECT_TRUE(same_bits(odd & plain, plain));
    EXPECT_TRUE(array_equal(odd, plain));
    EXPECT_EQ(sum(odd).item(), 2);
    EXPECT_EQ(argmax(odd.slice(0, 2, -4, -1)).item(), 0);
    EXPECT_EQ(to_string(odd), "[ True False  True]");
  }
}

TEST(Reductions, TakeARepeatedAxisOnce) {
  const Tensor x = Tensor::of<float>({2, 3}, {1, 2, 6, 4, 5, 9});
  EXPECT_TRUE(is_close(mean(x, {1, -1}), {3, 6}));
  EXPECT_TRUE(is_close(sum(x, {0, 0}), {5, 7, 15}));
  EXPECT_TRUE(is_close(max(x, {1, 0, 1}), {9}));
}

}  // namespace
}  // namespace forerun::testing
