// What a model accepts as its inputs.

#include "runtime/conform.h"

#include "support/tensors.h"

namespace forerun::testing {
namespace {

using ::testing::IsSubstring;

std::string refusal(const TensorInfo& input, const Tensor& tensor) {
  return error_of([&] { convert_input(input, tensor, Workers()); });
}

TEST(Conform, RefusesFloatsForAQuantisedInput) {
  const TensorInfo input{"x", DType::int8, {}, Quantization{0.5, -3}};
  EXPECT_PRED_FORMAT2(IsSubstring, "clip(round(x / 0.5) + -3, -128, 127)",
                      refusal(input, Tensor::of<float>({2}, {0, 1})));
  EXPECT_TRUE(same_bits(convert_input(input, Tensor::of<int64_t>({1}, {-7}), Workers()),
                        Tensor::of<int8_t>({1}, {-7})));
}

TEST(Conform, TakesAnyTrueByteAsOne) {
  const std::array<uint8_t, 11> bytes{0, 1, 0, 0, 0, 0, 0, 255, 0, 0, 2};
  const Tensor odd = Tensor::wrap(DType::boolean, {11}, std::as_bytes(std::span(bytes)));
  const Tensor ones = Tensor::of<uint8_t>({11}, {0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 1});
  EXPECT_TRUE(same_bits(convert_input({"x", DType::uint8}, odd, Workers()), ones));
  const Tensor plain = convert_input({"x", DType::boolean}, odd, Workers());
  EXPECT_EQ(std::memcmp(plain.data(), ones.data(), bytes.size()), 0);
}

TEST(Conform, KeepsTextAndNumbersApart) {
  const Tensor text = Tensor::of<std::string>({2, 2}, {"a", "1234567\u00e9 and more", "b\xff", ""});
  EXPECT_PRED_FORMAT2(IsSubstring, "row 1, column 0, at byte 1",
                      refusal({"x", DType::string}, text));
  EXPECT_EQ(refusal({"x", DType::string}, text.batch(0)), "no error");
  EXPECT_PRED_FORMAT2(IsSubstring, "is string, expected float32", refusal({"x"}, text));
  EXPECT_PRED_FORMAT2(IsSubstring, "is int8, expected string",
                      refusal({"x", DType::string}, Tensor::of<int8_t>({}, {1})));
}

TEST(Conform, RefusesByPositionOnlyWhatCouldBeMistaken) {
  const auto verdict = [](const TensorInfo& second, const Tensor& a, const Tensor& b) {
    const TensorInfo inputs[] = {{"item", DType::float32, Shape{Shape::free, 1}}, second};
    return error_of([&] { check_not_mistakable(inputs, std::array{a, b}); });
  };
  const Tensor narrow(DType::float32, {3, 1}), wide(DType::float32, {3, 2}),
      ids(DType::int64, {3, 1});
  const TensorInfo user{"user", DType::int32, Shape{Shape::free, 1}};
  const char* refused = R"("item" could be mistaken for "user")";
  EXPECT_PRED_FORMAT2(IsSubstring, refused,
                      verdict({"user", DType::float32, user.shape}, narrow, narrow));
  EXPECT_PRED_FORMAT2(IsSubstring, refused, verdict(user, ids, ids));
  EXPECT_EQ(verdict(user, narrow, ids), "no error");
  EXPECT_EQ(verdict({"user", DType::float32, Shape{Shape::free, 2}}, narrow, wide), "no error");
}

}  // namespace
}  // namespace forerun::testing
