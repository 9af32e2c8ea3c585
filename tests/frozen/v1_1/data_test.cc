// Each kind of data that release 1.1 added still opens, and its app goes on. write_data.cc tells
// the story of data/.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "apps.h"
#include "fixture.h"
#include "oncelog/disk_state.h"
#include "plain_source.h"

namespace oncelog::frozen {
namespace {

using namespace std::literals;
using Messages = std::vector<harness::Message>;

std::string Slurp(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

class Data : public FrozenTest {
 protected:
  Data() : FrozenTest("data") {}

  const std::unique_ptr<Log> log_ = Open("log");
};

// With the frozen store, and from the topic alone.
class KeyedData : public Data, public testing::WithParamInterface<bool> {
 protected:
  const std::shared_ptr<StateStorage> storage_ = GetParam() ? DiskState(copy_ / "store") : nullptr;
};

INSTANTIATE_TEST_SUITE_P(OnDisk, KeyedData, testing::Bool());

TEST_P(KeyedData, InboxKnowsItsKeysAndState) {
  const auto inbox = Must(Inbox::Open(*log_, {.name = "tally", .storage = storage_}));
  EXPECT_EQ(Must(inbox->Get("last")), "III");
  EXPECT_EQ(Must(inbox->Handle("first", "request", Tally)), (Answer{"I", true}));
  EXPECT_EQ(Must(inbox->Handle("second", "request", Tally)), (Answer{"II", true}));
  EXPECT_ERROR(inbox->Handle("second", "another", Tally), kKeyReused);
  EXPECT_EQ(Must(inbox->Handle("fourth", "request", Tally)), (Answer{"IIII", false}));
}

TEST_P(KeyedData, TimersFireAndKeysExpireByTheStoredTime) {
  // This late offer does not set the time back, so it lasts until 160 s.
  ASSERT_OK(log_->Append({"offers", 0}, {{"rye", "7", {}, Second(1)}}));
  ASSERT_OK(log_->Append({"asks", 0}, {{"tea", "", {}, Second(109)},
                                       {"tea", "", {}, Second(111)},
                                       {"jam", "", {}, Second(149)},
                                       {"jam", "", {}, Second(200)}}));
  for (int run = 0; run < 2; ++run) {
    ASSERT_OK(Must(Processor::Create(*log_, Matching(storage_), Match))->RunUntilIdle());
  }
  const Messages expected = {{"tea", "3"},
                             {"tea", "3"},
                             {"tea", "ended at 110000"},
                             {"tea", "none"},
                             {"jam", "5"},
                             {"jam", "ended at 150000"},
                             {"rye", "ended at 160000"},
                             {"jam", "none"}};
  EXPECT_EQ(Must(harness::ReadAll(*log_, "matches")), expected);
}

TEST_P(KeyedData, SoDoThoseOfStateThatIsNotShared) {
  ASSERT_OK(
      harness::Feed(*log_, "own-offers", {{"rye", "7", Second(1)}, {"tea", "3", Second(200)}}));
  ASSERT_OK(Must(Processor::Create(*log_, MatchingAlone(storage_), Match))->RunUntilIdle());
  const Messages expected = {{"tea", "3"}, {"oats", "ended at 160000"}, {"rye", "ended at 160000"}};
  EXPECT_EQ(Must(harness::ReadAll(*log_, "matches")), expected);
}

TEST_F(Data, MirrorsGoOnWhereTheyStopped) {
  const auto near = Open("near");
  const auto far = Open("far");
  std::set<std::string> kinds;
  for (Log* log : {log_.get(), near.get(), far.get()}) {
    for (const auto& [name, value] : Must(log->ListBookmarks())) {
      kinds.insert(name.substr(0, name.find('/')));
    }
  }
  EXPECT_THAT(kinds, testing::IsSupersetOf({"mirror", "mirror-emptied", "mirror-ends",
                                            "mirror-origins", "mirror-relay"}));
  ASSERT_OK(NewSpool(*log_, *near)->RunUntilIdle());
  ASSERT_OK(NewRelay(*near, *far)->RunUntilIdle());
  EXPECT_EQ(Must(harness::ReadAll(*far, "mail")), (Messages{"a", "b", "c", "d"}));
  EXPECT_EQ(Must(harness::ReadAll(*log_, "mail")), Messages());
}

TEST_F(Data, MirrorsStillRefuseWhatWouldLoseOrDoubleRecords) {
  const auto far = Open("far");
  EXPECT_ERROR(NewRelay(*far, *log_)->RunUntilIdle(), kInvalidArgument);  // A ring.
  EXPECT_ERROR(NewSpool(*log_, *Must(Log::OpenInMemory()))->RunUntilIdle(), kOffsetOutOfRange);
  ASSERT_OK(far->DeleteTopic("mail"));
  ASSERT_OK(harness::Feed(*far, "mail", {"v", "w", "x", "y", "z"}));
  EXPECT_ERROR(NewRelay(*Open("near"), *far)->RunUntilIdle(), kInvalidState);
}

TEST_F(Data, MirrorOfManyPartitionsKnowsWhatItSkipped) {
  const auto to = Open("wide-to");
  EXPECT_TRUE(Must(to->Bookmark("mirror-ends/wide/many/1")).has_value());
  EXPECT_ERROR(CopyMany(*Open("wide-before"), *to), kInvalidState);
  ASSERT_OK(CopyMany(*Open("wide-from"), *to));
  EXPECT_EQ(Must(harness::ReadAll(*to, "many")), (Messages{"b", "c"}));
}

TEST_F(Data, SinkKnowsASourceWithoutHistoryByItsLastRecord) {
  Table table = {"ab", Slurp(copy_ / "plain_progress")};
  EXPECT_ERROR(FillTableFrom("axc", table), kInvalidState);
  ASSERT_OK(FillTableFrom("abc", table));
  EXPECT_EQ(table.rows, "abc");

  table = {"ab", Slurp(copy_ / "plain_progress_short")};
  EXPECT_ERROR(FillTableFrom("abc", table), kInvalidState);
}

TEST_F(Data, SinkGoesOnOnlyInItsOwnLog) {
  const auto restored = Open("before");
  ASSERT_OK(harness::Feed(*restored, "rows", {"x", "y"}));
  Table table = {"ab", Slurp(copy_ / "sink_progress")};
  EXPECT_ERROR(FillTable(*restored, table), kInvalidState);
  ASSERT_OK(FillTable(*log_, table));
  EXPECT_EQ(table.rows, "abc");
}

TEST_F(Data, HistoryTokenTellsWhereTwoPastsPart) {
  const std::string token = Slurp(copy_ / "history_token");
  EXPECT_EQ(Must(log_->CheckHistory({"rows", 0}, 2, token)), Continuity::kSame);
  const auto restored = Open("before");
  ASSERT_OK(harness::Feed(*restored, "rows", {"x", "y"}));
  EXPECT_EQ(Must(restored->CheckHistory({"rows", 0}, 2, token)), Continuity::kDiffers);
  EXPECT_EQ(Must(restored->DivergedAt({"rows", 0}, 2, token)), 1);
}

TEST_F(Data, IndexWithPiecesLeadsToEachRecord) {
  std::set<char> kinds;  // By docs/format.md.
  for (const auto& file : std::filesystem::directory_iterator(ONCELOG_FROZEN_V1_1 "/data/log")) {
    if (file.path().extension() == ".index") kinds.insert(Slurp(file.path()).at(7));
  }
  EXPECT_EQ(kinds, std::set{'P'});
  Messages expected;
  for (int i = 0; i < 2048; ++i) expected.emplace_back(std::to_string(i % 32 * 64 + i / 32));
  EXPECT_EQ(Must(harness::ReadAll(*log_, "wide")), expected);
  EXPECT_TRUE(Must(VerifyLog(ONCELOG_FROZEN_V1_1 "/data/log")).damage.empty());
}

// Whether the host of the log in `directory` carries out the request, framed by docs/format.md.
bool CarriesOut(const std::filesystem::path& directory, std::string_view request) {
  const int folder = open(directory.c_str(), O_PATH);  // Its own path may be too long.
  sockaddr_un address = {AF_UNIX, {}};
  ("/proc/self/fd/" + std::to_string(folder) + "/admin.socket").copy(address.sun_path, 100);
  const int link = socket(AF_UNIX, SOCK_STREAM, 0);
  const auto receive = [&](std::size_t size) {
    std::string bytes(size, '?');
    recv(link, bytes.data(), size, MSG_WAITALL);
    return bytes;
  };
  const auto is_told_ok = [&] {
    std::uint64_t size = 0;
    return receive(8) == "oncelogA" && recv(link, &size, 8, MSG_WAITALL) == 8 &&
           receive(size).starts_with("\0\0\0"sv);
  };
  std::string message = "oncelogA" + std::string(8, '\0') + std::string(request);
  message[8] = static_cast<char>(request.size());
  const bool is_done = connect(link, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 &&
                       is_told_ok() && write(link, message.data(), message.size()) > 0 &&
                       is_told_ok();
  close(link);
  close(folder);
  return is_done;
}

// The tool of release 1.1 may meet a later host.
TEST_F(Data, AdminSocketTakesTheRequestsOfThisRelease) {
  const auto host = Open("near", {.admin_socket = true});
  const auto ask = [&](std::string_view request) { return CarriesOut(copy_ / "near", request); };
  EXPECT_TRUE(ask("\0"sv));
  EXPECT_TRUE(ask("\1\1t\2\0\0\0\0\5"sv));
  EXPECT_TRUE(ask("\2\1t\1\3\0\1\1\7\1\0\0\0"sv));
  const TopicOptions altered = {.partitions = 3, .retention = 7ms, .tombstone_retention = 5ms};
  EXPECT_EQ(Must(host->OptionsOf("t")), altered);
  EXPECT_TRUE(ask("\3\1t"sv));
  EXPECT_ERROR(host->OptionsOf("t"), kUnknownTopic);

  EXPECT_TRUE(ask("\4\1g\4mail\1\0\1\1\0"sv));
  EXPECT_EQ(Must(host->CommittedOffsets("g")), (Offsets{{{"mail", 0}, 1}}));
  EXPECT_TRUE(ask("\5\1g"sv));
  EXPECT_EQ(Must(host->CommittedOffsets("g")), Offsets());

  TransactionManager& transactions = host->transactions();
  const TransactionId id = Must(transactions.Begin(Must(transactions.Init("stuck"))));
  std::string end = "\6";
  auto number = static_cast<std::uint64_t>(id);
  for (; number >= 0x80; number >>= 7) end += static_cast<char>(number | 0x80);
  EXPECT_TRUE(ask(end + static_cast<char>(number) + "\2"));
  EXPECT_EQ(Must(transactions.StateOf(id)), TransactionState::kAborted);
  EXPECT_TRUE(ask("\7"sv));
}

}  // namespace
}  // namespace oncelog::frozen
