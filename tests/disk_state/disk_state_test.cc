// Stores on RocksDB: what they hold, and what becomes of them when their files are harmed.
#include "oncelog/disk_state.h"

#include <fstream>
#include <map>
#include <random>

#include "stream/keyed/storage.h"
#include "stream/processor_fixture.h"
#include "stream/remote.h"
#include "stream/tally.h"
#include "support/scratch.h"

namespace oncelog::test {
namespace {

namespace fs = std::filesystem;

class OnDisk : public ProcessorTest {
 protected:
  void SetUp() override {
    ProcessorTest::SetUp();
    options_.storage = DiskState(directory_ / "state");
  }

  const TempDir directory_;
};

TEST_F(OnDisk, RangesEndAtTheirPrefixWhateverItsBytes) {
  const auto database = Must(options_.storage->Open("a"));
  for (const char* key : {"a", "a\xfe", "a\xff", "a\xff\xff", "b", "\xff", "\xff!"}) {
    database->Stage(key, "");
  }
  database->Stage("a\xfe", std::nullopt);
  ASSERT_OK(database->Commit());
  for (const auto& [prefix, count] :
       std::map<std::string, int>{{"", 6}, {"a", 3}, {"a\xfe", 0}, {"a\xff", 2}, {"\xff", 2}}) {
    int visited = 0;
    EXPECT_OK(database->Range(prefix, prefix, [&](auto, auto) { return ++visited > 0; }));
    EXPECT_EQ(visited, count) << prefix;
  }
}

TEST_F(OnDisk, RestartReadsNothingOfTheStateTopic) {
  Give("a b");
  ASSERT_OK(Start()->RunUntilIdle());
  ASSERT_OK(simulation_.Restart());
  Remote remote(log_, Remote::kWithHistory);
  const auto processor = Must(Processor::Create(remote, options_, Count));
  remote.before_new_consumer = [] { ADD_FAILURE() << "it reads the topic"; };
  Give("a");
  ASSERT_OK(processor->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 b1 a2");
}

// A later release may rebuild it instead, at the price of one slow start.
TEST_F(OnDisk, StoreOfRelease1_1NeedsNoRebuild) {
  fs::copy(ONCELOG_FROZEN_V1_1 "/data", directory_ / "data", fs::copy_options::recursive);
  const auto log = Must(Log::Open(directory_ / "data/log"));
  Remote remote(*log, Remote::kWithHistory);
  remote.before_new_consumer = [] { ADD_FAILURE() << "it reads the topic"; };
  const InboxOptions options = {.name = "tally", .storage = DiskState(directory_ / "data/store")};
  EXPECT_EQ(Must(Must(Inbox::Open(remote, options))->Get("tally")), "III");
}

// Each file in turn is deleted, cut short or has a bit flipped, in a store of several tables.
TEST_F(OnDisk, NoHarmToAFileChangesTheState) {
  std::string words;
  for (int i = 0; i < 300; ++i) words += "word-" + std::to_string(i) + " ";
  for (const std::string& input : {words, words.substr(0, 100) + " !word-200"}) {
    Give(input);
    ASSERT_OK(Start()->RunUntilIdle());
  }
  const std::map<std::string, std::string> wanted = Must(harness::ReadTable(log_, "state"));
  const fs::path store = directory_ / "state/state/0/in/0/db";
  fs::copy(store, directory_ / "whole");

  std::mt19937_64 random(Seed());
  int tables = 0;
  for (const fs::directory_entry& file : fs::directory_iterator(directory_ / "whole")) {
    const fs::path path = store / file.path().filename();
    tables += path.extension() == ".sst" ? 1 : 0;
    const int harms = file.file_size() == 0 || path.stem().native().starts_with("OPTIONS") ? 1 : 5;
    for (int harm = 0; harm < harms; ++harm) {
      SCOPED_TRACE(path.filename().native() + ", harm " + std::to_string(harm));
      fs::remove_all(store);
      fs::copy(directory_ / "whole", store);
      const auto at =
          static_cast<std::streamoff>(random() % std::max<std::size_t>(file.file_size(), 1));
      if (harm == 0) fs::remove(path);
      if (harm == 1) fs::resize_file(path, at);
      if (harm > 1) {
        std::fstream bytes(path);
        const int byte = bytes.seekg(at).get();
        bytes.seekp(at).put(static_cast<char>(byte ^ (1 << random() % 8)));
      }
      std::map<std::string, std::string> seen;
      Give("look");
      const auto look = [&](const StoredRecord&, Context& context) {
        seen.clear();
        return context.Scan("", [&](std::string_view key, std::string_view value) {
          seen["in/" + std::string(key)] = value;
          return context.Get(key) == value;
        });
      };
      ASSERT_OK(Start(look)->RunUntilIdle());
      ASSERT_EQ(seen, wanted);
    }
  }
  EXPECT_EQ(tables, 2);
}

TEST_F(OnDisk, DeletedDirectoryOrAnotherLogsIsRebuilt) {
  Give("a");
  ASSERT_OK(Start()->RunUntilIdle());
  fs::remove_all(directory_ / "state");
  Give("a");
  ASSERT_OK(Start()->RunUntilIdle());
  EXPECT_EQ(Out(), "a1 a2");

  const auto other = Must(Log::OpenInMemory());
  ASSERT_OK(other->CreateTopic("out"));
  ASSERT_OK(Feed(*other, "in", Words("a")));
  ASSERT_OK(Must(Processor::Create(*other, options_, Count))->RunUntilIdle());
  EXPECT_EQ(WordsIn(*other, "out"), "a1");
}

TEST_F(OnDisk, NewInboxStartsThoughTheOneThatItFencesHasTheStore) {
  const auto open = [&] {
    return Must(Inbox::Open(log_, {.name = "n", .storage = DiskState(directory_.path())}));
  };
  ASSERT_OK(open()->Handle("gone", "", [](Context&) { return ""; }));
  ASSERT_OK(log_.DeleteTopic("oncelog.inbox.n"));
  auto older = open();  // It rebuilds the store.
  ASSERT_OK(older->Handle("a", "", Tally));
  auto newer = open();
  ASSERT_OK(newer->Handle("b", "", Tally));
  EXPECT_ERROR(older->Handle("c", "", Tally), kFenced);
  older.reset();
  newer.reset();
  EXPECT_EQ(Must(open()->Handle("b", "", Tally)), (Answer{"2", true}));
}

TEST_F(OnDisk, DirectoryThatCannotBeUsedIsNamed) {
  std::ofstream(directory_ / "file") << "in the way";
  EXPECT_ERROR(Inbox::Open(log_, {.name = "n", .storage = DiskState(directory_ / "file")}), kIo,
               "give DiskState() a directory");
  EXPECT_ERROR(Inbox::Open(log_, {.name = "n", .storage = DiskState("")}), kInvalidArgument);
}

}  // namespace
}  // namespace oncelog::test
