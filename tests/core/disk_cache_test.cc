#include "platform/disk_cache.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <thread>

namespace forerun {
namespace {

namespace fs = std::filesystem;

struct DiskCaches : testing::Test {
  ~DiskCaches() override { fs::remove_all(folder); }
  fs::path only_entry() const { return fs::directory_iterator(folder)->path(); }

  const fs::path folder = testing::TempDir() + "forerun-cache-" + std::to_string(getpid());
  const DiskCache cache{folder, 1000};
};

TEST_F(DiskCaches, GiveAnotherWhatOneHasKept) {
  const std::string value("a\0b", 3);
  cache.keep("key", value);
  EXPECT_EQ(DiskCache(folder, 1000).find("key"), value);
  EXPECT_EQ(cache.find("ke"), std::nullopt);
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
}

TEST_F(DiskCaches, MissEntriesThatAreDamagedOrCutShort) {
  cache.keep("key", "value");
  for (int at = 0; at < static_cast<int>(fs::file_size(only_entry())); ++at) {
    std::fstream(only_entry()).seekp(at).put('#');
    EXPECT_EQ(cache.find("key"), std::nullopt) << at;
    cache.keep("key", "value");
    fs::resize_file(only_entry(), at);
    EXPECT_EQ(cache.find("key"), std::nullopt) << at;
    cache.keep("key", "value");
    EXPECT_EQ(cache.find("key"), "value");
  }
}

TEST_F(DiskCaches, MissTheEntryOfAnotherKey) {
  cache.keep("key", "value");
  const fs::path place = only_entry();
  fs::remove(place);
  cache.keep("key 2", "other");
  fs::rename(only_entry(), place);
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(DiskCaches, LeaveAloneAFolderThatOthersCanWrite) {
  cache.keep("key", "value");
  fs::permissions(folder, fs::perms::all);
  const DiskCache open(folder, 0);
  EXPECT_EQ(open.find("key"), std::nullopt);
  open.keep("key", "other");
  open.trim();
  EXPECT_EQ(cache.find("key"), "value");
}

TEST_F(DiskCaches, DropWhatHasGoneUnusedTheLongest) {
  for (const char* key : {"a", "b", "c"}) cache.keep(key, std::string(400, 'x'));
  for (const auto& entry : fs::directory_iterator(folder))
    fs::last_write_time(entry, entry.last_write_time() - std::chrono::hours(1));
  EXPECT_TRUE(cache.find("a") && cache.find("c"));
  cache.trim();
  EXPECT_TRUE(cache.find("a") && !cache.find("b") && cache.find("c"));
}

TEST_F(DiskCaches, NeverShowHalfOfAWrite) {
  const std::string first(300, '1'), second(500, '2');
  cache.keep("key", first);
  const std::jthread writer([&] {
    for (int turn = 0; turn < 100; ++turn) cache.keep("key", turn % 2 == 0 ? second : first);
  });
  for (int turn = 0; turn < 300; ++turn) {
    const std::string found = cache.find("key").value_or(first);
    EXPECT_TRUE(found == first || found == second);
  }
}

}  // namespace
}  // namespace forerun
