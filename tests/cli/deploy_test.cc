// A day in the life of a service: repairs from the shell while it is under load, then a deploy,
// then a kill.
#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <string>
#include <thread>
#include <vector>

#include "base/status.h"
#include "cli/shell.h"
#include "support/eventually.h"

namespace oncelog::test {
namespace {

// What the service's processes tell the test, in memory that they share with it.
struct Board {
  std::atomic<int> generation = 0;  // Which of them holds the log.
  std::atomic<int> waiting = 0;     // Which is about to open it.
  std::atomic<int> stop = 0;        // Which is to leave.
  std::atomic<int> payments = 0;    // Committed.
  std::atomic<int> events = 0;      // Acknowledged.
  std::atomic<int> copied = 0;
};

// Numbers its payments and events from 0, and copies the payments to a ledger. No call may fail.
class Service {
 public:
  Service(Board& board, int generation) : board_(board), generation_(generation) {}

  absl::Status Run(const std::filesystem::path& directory) {
    board_.waiting = generation_;
    ASSIGN_OR_RETURN(log_, Log::Open(directory, {.segment_bytes = 64 << 10,
                                                 .wait_for_lock = std::chrono::minutes(5),
                                                 .admin_socket = true}));
    for (const char* topic : {"t", "ledger", "events"}) RETURN_IF_ERROR(log_->EnsureTopic(topic));
    const auto copy = [&](const StoredRecord& record, Context& context) {
      ++board_.copied;
      return context.Send("ledger", {.value = record.value});
    };
    ASSIGN_OR_RETURN(
        const auto processor,
        Processor::Create(*log_, {.group = "books", .transactional_id = "books", .inputs = {"t"}},
                          copy));
    board_.generation = generation_;
    {
      const std::jthread books([&] { EXPECT_OK(processor->Run()); });
      const std::jthread events([&] { EXPECT_OK(AppendEvents()); });
      EXPECT_OK(TakePayments());
      processor->Stop();
    }
    RETURN_IF_ERROR(processor->RunUntilIdle());
    return log_->Close();
  }

 private:
  absl::Status TakePayments() {
    ASSIGN_OR_RETURN(const auto producer, log_->NewProducer({.transactional_id = "till"}));
    RETURN_IF_ERROR(producer->InitTransactions());
    ASSIGN_OR_RETURN(const auto bookmark, log_->Bookmark("till"));
    for (int next = std::stoi(bookmark.value_or("0")); board_.stop != generation_;) {
      RETURN_IF_ERROR(producer->BeginTransaction());
      for (int i = 0; i < 3; ++i) {
        RETURN_IF_ERROR(producer->Send("t", {.value = std::to_string(next++)}));
      }
      RETURN_IF_ERROR(producer->SetBookmark("till", std::to_string(next)));
      RETURN_IF_ERROR(producer->CommitTransaction());
      board_.payments = next;
    }
    return absl::OkStatus();
  }

  absl::Status AppendEvents() {
    ASSIGN_OR_RETURN(const ProducerIdentity producer, log_->InitProducer("sensor"));
    ASSIGN_OR_RETURN(Sequence next, log_->NextSequence(producer, {"events", 0}));
    for (; board_.stop != generation_; board_.events = static_cast<int>(++next)) {
      RETURN_IF_ERROR(
          log_->Append(producer, {"events", 0}, next, {{.value = std::to_string(next)}}).status());
    }
    return absl::OkStatus();
  }

  Board& board_;
  const int generation_;
  std::unique_ptr<Log> log_;
};

class Deploy : public ShellTest {
 protected:
  void TearDown() override {
    for (const pid_t service : running_) {
      kill(service, SIGKILL);
      ExitCodeOf(service);
    }
    munmap(&board_, sizeof board_);
  }

  void Launch(int generation) {
    std::fflush(nullptr);
    if (running_.emplace_back(fork()) == 0) {
      EXPECT_OK(Service(board_, generation).Run(directory_ / "log"));
      std::fflush(nullptr);
      _exit(HasFailure() ? 1 : 0);
    }
    ASSERT_TRUE(Eventually([&] { return board_.waiting == generation; }));
  }

  int ExitCodeOfOldest() {
    const int code = ExitCodeOf(running_.front());
    running_.erase(running_.begin());
    return code;
  }

  // Whether that process has the log, and is storing more of both kinds.
  bool IsBusy(int generation) {
    if (!Eventually([&] { return board_.generation == generation; })) return false;
    const int payments = board_.payments;
    const int events = board_.events;
    return Eventually([&] { return board_.payments > payments + 9 && board_.events > events + 9; });
  }

  Board& board_ =
      *new (mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
          Board;
  std::vector<pid_t> running_;
};

TEST_F(Deploy, RepairsUnderLoadAndHandoversLoseAndDoubleNothing) {
  {
    const auto log = HostWithTopic();
    for (const char* name : {"owed", "void"}) {
      ASSERT_OK(log->transactions().Prepare(Begin(*log, name)));
    }
    ASSERT_OK(log->ResetOffsets("audit", {{{"t", 0}, 2}}));
  }
  Launch(1);
  ASSERT_TRUE(IsBusy(1));
  EXPECT_EQ(board_.copied, 0);  // The prepared transactions hold the ledger up.

  Out(R"sh(id_of() { oncelog transactions log | awk -v name="$1" '$2 == name { print $1 }'; }
           oncelog transactions commit log "$(id_of owed)"
           oncelog transactions abort log "$(id_of void)"
           oncelog groups reset log audit --to-offset start
           oncelog topics alter log t --retention 30d
           oncelog clean log)sh");
  ASSERT_TRUE(Eventually([&] { return board_.copied > 0; }));
  EXPECT_TRUE(Fails("oncelog groups reset log books --to-offset start", 1, "member"));

  Launch(2);
  ASSERT_TRUE(IsBusy(1));
  board_.stop = 1;
  EXPECT_EQ(ExitCodeOfOldest(), 0);
  ASSERT_TRUE(IsBusy(2));

  Launch(3);
  kill(running_.front(), SIGKILL);
  EXPECT_EQ(ExitCodeOfOldest(), 128 + SIGKILL);
  ASSERT_TRUE(IsBusy(3));
  Out("oncelog topics alter log events --retention 1d");
  board_.stop = 3;
  EXPECT_EQ(ExitCodeOfOldest(), 0);

  const std::string payments = "owed\n" + Out("seq 0 " + std::to_string(board_.payments - 1));
  EXPECT_TRUE(Out("oncelog consume log t") == payments);
  EXPECT_TRUE(Out("oncelog consume log ledger") == payments);
  Out("oncelog consume log events | cmp - <(seq 0 " + std::to_string(board_.events - 1) + ")");
  Out("oncelog verify log");
  const auto log = Host();
  EXPECT_EQ(Must(log->OptionsOf("t")).retention, std::chrono::days(30));
  EXPECT_EQ(Must(log->CommittedOffsets("audit")), (Offsets{{{"t", 0}, 0}}));
}

}  // namespace
}  // namespace oncelog::test
