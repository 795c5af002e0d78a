#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "forerun/npy.h"
#include "platform/model_files.h"

namespace forerun {
namespace {

namespace fs = std::filesystem;

class Files : public ::testing::Test {
 protected:
  void SetUp() override { fs::create_directories(root / "model/part"); }
  void TearDown() override { fs::remove_all(root); }

  void write(const std::string& name) const { std::ofstream(root / name) << name; }

  const fs::path root = fs::temp_directory_path() / ("forerun-test-" + std::to_string(getpid()));
  Budget budget;
};

TEST_F(Files, SideFilesStayInTheModelsFolder) {
  for (const char* name : {"model/net", "model/part/weights", "other", "model-other"}) write(name);
  fs::create_symlink("part/weights", root / "model/inner-link");
  fs::create_symlink("../other", root / "model/outer-link");
  fs::create_symlink("../model-other", root / "model/neighbour-link");
  fs::create_directory_symlink("..", root / "model/up");

  const fs::path absolute = root / "other";
  for (const fs::path& model : {root / "model/net", root / "model"}) {
    io::ModelFiles files(model, budget);
    EXPECT_EQ(files.open_fixed("outer-link")->bytes().size(), 5);
    EXPECT_EQ(files.open_named("part/weights")->bytes().size(), 18);
    EXPECT_EQ(files.open_named("inner-link")->bytes().size(), 18);
    for (const std::string name : {"../other", "part/../../other", "outer-link", "neighbour-link",
                                   "up/other", absolute.c_str(), "part", "missing"}) {
      EXPECT_THROW(files.open_named(name), Error) << name;
    }
  }
}

TEST_F(Files, ADownloadCacheOfLinksOpens) {
  for (const char* name : {"model/net", "model/weights"}) write(name);
  fs::create_directory(root / "snapshot");
  for (const std::string name : {"net", "weights"}) {
    fs::create_symlink("../model/" + name, root / "snapshot" / name);
  }
  EXPECT_EQ(io::ModelFiles(root / "snapshot/net", budget).open_named("weights")->bytes().size(),
            13);
}

TEST_F(Files, AStridedTensorIsSavedInRowMajorOrder) {
  const Tensor transposed = Tensor::of<int16_t>({2, 3}, {1, 2, 3, 4, 5, 6}).view({3, 2}, {1, 3});
  save_npy(root / "x.npy", transposed);
  save_npz(root / "x.npz", {{"x", transposed}, {"scalar", Tensor::of<double>({}, {2.5})}});

  const std::vector<NamedTensor> arrays = load_npz(root / "x.npz");
  EXPECT_EQ(arrays.at(1).name, "scalar");
  EXPECT_EQ(arrays.at(1).tensor.values<double>()[0], 2.5);
  for (const Tensor& loaded : {load_npy(root / "x.npy"), arrays[0].tensor}) {
    const std::span values = loaded.values<int16_t>();
    EXPECT_EQ(loaded.shape(), Shape({3, 2}));
    EXPECT_EQ(std::vector(values.begin(), values.end()), std::vector<int16_t>({1, 4, 2, 5, 3, 6}));
  }
}

TEST_F(Files, ADamagedArchiveIsRefused) {
  save_npz(root / "x.npz", {{"x", Tensor::zeros(DType::uint8, {1000})}});
  std::fstream(root / "x.npz", std::ios::in | std::ios::out).seekp(600).put(1);
  EXPECT_THROW(load_npz(root / "x.npz"), Error);
  fs::resize_file(root / "x.npz", 700);
  EXPECT_THROW(load_npz(root / "x.npz"), Error);
}

}  // namespace
}  // namespace forerun
