// The program that wrote v1/. It is kept to show what those files hold, and as the start of the
// next format's. Never write v1/ again: its worth is that release 1.0 made it.
//
// usage: frozen_write_logs DIRECTORY
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>
#include <utility>

#include "oncelog/oncelog.h"

namespace oncelog {
namespace {

using namespace std::literals;

void Must(const absl::Status& status, int line = __builtin_LINE()) {
  if (status.ok()) return;
  std::cerr << "line " << line << ": " << status << '\n';
  std::_Exit(1);
}

template <typename T>
T Must(absl::StatusOr<T> result, int line = __builtin_LINE()) {
  Must(result.status(), line);
  return *std::move(result);
}

Timestamp At(std::int64_t milliseconds) { return Timestamp(Duration(milliseconds)); }

std::int64_t Now() { return std::chrono::system_clock::now().time_since_epoch() / 1ms; }

LogOptions Small(Durability durability) {
  return {.durability = durability, .segment_bytes = 64 << 10, .background_threads = false};
}

// Does everything that leaves a trace, under names that start with the era's.
class History {
 public:
  History(Log& log, std::string era) : log_(log), era_(std::move(era)) {}

  void Write() {
    WritePayments();
    WriteOddRecords();
    WriteCompressed("lz4", Compression::kLz4);
    WriteCompressed("zstd", Compression::kZstd);
    WriteWhatCleaningRemoves();
    WriteCommits();
    WriteAborts();
    WriteGroups();
    WriteCounts();
    WriteUndecided();
    Must(log_.Sync());
  }

 private:
  std::string Name(const std::string& name) const { return era_ + "." + name; }
  TopicPartition Partition(const std::string& topic, int partition = 0) const {
    return {Name(topic), partition};
  }

  // What the log chose is noted outside it, for the test to compare with.
  template <typename Number>
  Number Note(const std::string& name, Number number) const {
    std::ofstream("notes.txt", std::ios::app)
        << Name(name) << ' ' << static_cast<std::int64_t>(number) << '\n';
    return number;
  }

  // Begins a transaction whose id and first record are both `name`.
  TransactionId Begin(const std::string& name, const TopicPartition& partition,
                      Duration timeout = 1h) {
    const ProducerIdentity holder = Must(transactions_.Init(Name(name), {.timeout = timeout}));
    Note(name + ".id", holder.id);
    Note(name + ".epoch", holder.epoch);
    const TransactionId id = Note(name, Must(transactions_.Begin(holder)));
    Must(transactions_.Append(id, partition, 0, {{.value = name, .timestamp = At(1)}}));
    return id;
  }

  void WritePayments() {
    Must(log_.CreateTopic(Name("payments")));
    const ProducerIdentity till = Must(log_.InitProducer(Name("till")));
    Note("till.id", till.id);
    for (int i = 0; i < 7; ++i) {
      const std::string value = "paid " + std::to_string(i);
      Must(log_.Append(till, Partition("payments"), i, {{"ada", value, {}, At(1000 + i)}}));
    }
    const ProducerIdentity closed = Must(log_.InitProducer(Name("closed")));
    Note("closed.id", closed.id);
    Note("closed.epoch", closed.epoch);
    Must(log_.CloseProducer(closed));
  }

  void WriteOddRecords() {
    Must(log_.CreateTopic(Name("odd")));
    Must(log_.AlterTopic(Name("odd"), {.partitions = 2}));
    const ProducerIdentity nameless = Must(log_.InitProducer());
    Note("nameless.id", nameless.id);
    Note("nameless.epoch", nameless.epoch);
    const Header headers[] = {{"a", "1"}, {"a", ""}, {"", std::nullopt}};
    Must(log_.Append(nameless, Partition("odd"), 0,
                     {{std::nullopt, "", {}, At(5)},
                      {"", std::nullopt, {}, At(4)},
                      {"\0\xff"sv, "\r\n\0"sv, headers, At(0)},
                      {std::string(200, 'k'), std::string(300, 'v'), {}, At(1LL << 42)}}));
    Note("before", Now());
    Must(log_.Append(Partition("odd", 1), {{.key = "time", .value = "of the append"}}));
    Note("after", Now());
  }

  void WriteCompressed(const std::string& topic, Compression compression) {
    Must(log_.CreateTopic(Name(topic), {.compression = compression}));
    RecordBatch batch;
    for (int i = 0; i < 50; ++i) batch.Add({std::to_string(i), std::string(99, 'z'), {}, At(i)});
    Must(log_.Append(Must(log_.InitProducer(Name("till"))), Partition(topic), 0, batch));
  }

  void WriteWhatCleaningRemoves() {
    Must(log_.CreateTopic(Name("compacted"), {.compact = true, .tombstone_retention = 0ms}));
    Must(log_.Append(Partition("compacted"), {{"a", "old", {}, At(1)},
                                              {"b", "only", {}, At(2)},
                                              {"c", "doomed", {}, At(3)},
                                              {"c", std::nullopt, {}, At(4)},
                                              {"a", "new", {}, At(5)}}));
    Must(log_.CreateTopic(Name("trimmed"),
                          {.retention = 24h * 365'000, .retention_bytes = 1'000'000}));
    for (int i = 0; i < 4; i += 2) {
      Must(log_.Append(Partition("trimmed"),
                       {{.value = "even", .timestamp = At(i)}, {{}, "odd", {}, At(i + 1)}}));
    }
    Must(log_.DeleteBefore(Partition("trimmed"), 3));
  }

  // The first to begin is the last to commit.
  void WriteCommits() {
    Must(log_.CreateTopic(Name("ledger"), {.partitions = 2}));
    const TransactionId slow = Begin("slow", Partition("ledger"));
    Must(transactions_.Commit(Begin("quick", Partition("ledger"))));
    Must(transactions_.Append(slow, Partition("ledger", 1), 0, {{{}, "slow too", {}, At(2)}}));
    Must(transactions_.AddOffsets(slow, Name("settlers"), {{Partition("payments"), 3}}));
    Must(transactions_.SetBookmark(slow, Name("kept"), "line\0 3"sv));
    Must(transactions_.SetBookmark(slow, Name("deleted"), "gone"));
    Must(transactions_.Commit(slow));
    Must(log_.DeleteBookmark(Name("deleted")));
  }

  void WriteAborts() {
    Must(transactions_.Abort(Begin("aborted", Partition("ledger"))));
    Begin("fenced", Partition("ledger"));
    Must(transactions_.Init(Name("fenced")));
    const TransactionId late = Begin("timed-out", Partition("ledger"), 200ms);
    while (Must(transactions_.StateOf(late)) == TransactionState::kOpen) {
      std::this_thread::sleep_for(100ms);
      Must(log_.Maintain());
    }
    Must(log_.CreateTopic(Name("deleted")));
    Begin("orphaned", Partition("deleted"));
    Must(log_.DeleteTopic(Name("deleted")));
  }

  void WriteGroups() {
    Must(log_.ResetOffsets(Name("deleted"), {{Partition("payments"), 1}}));
    Must(log_.DeleteGroup(Name("deleted")));
    const auto auditor = Must(log_.NewConsumer(
        {.group = Name("auditors"), .isolation = Isolation::kCommitOrder, .max_poll_records = 1}));
    Must(auditor->Assign({Partition("ledger")}));
    Records records;
    Must(auditor->Poll(1s, records));
    Must(auditor->Commit());
  }

  // A processor's state is stored data too.
  void WriteCounts() {
    const ProcessorOptions options = {.group = Name("counters"),
                                      .transactional_id = Name("counter"),
                                      .inputs = {Name("payments")},
                                      .state_topic = Name("state")};
    const auto count = [](const StoredRecord& record, Context& context) {
      return context.Put(*record.key, context.Get(*record.key).value_or("") + "I");
    };
    Must(Must(Processor::Create(log_, options, count))->RunUntilIdle());
  }

  void WriteUndecided() {
    const TransactionId prepared = Begin("prepared", Partition("ledger", 1));
    Must(transactions_.AddOffsets(prepared, Name("settlers"), {{Partition("payments"), 6}}));
    Must(transactions_.SetBookmark(prepared, Name("kept"), "line 6"));
    Must(transactions_.Prepare(prepared));
    Begin("interrupted", Partition("ledger"));
  }

  Log& log_;
  TransactionManager& transactions_ = log_.transactions();
  const std::string era_;
};

// This history ends up in cleaned segments and in the checkpoints.
void LiveEarly() {
  const auto log = Must(Log::Open("log", Small(Durability::kPowerLoss)));
  History(*log, "early").Write();
  Must(log->Clean());
  std::raise(SIGKILL);
}

// This one stays in the journal, to be replayed. The kill comes in the middle of an append, when
// the log reaches for a value that cannot be read.
void LiveLate() {
  const auto log = Must(Log::Open("log", Small(Durability::kProcessKill)));
  History(*log, "late").Write();
  const auto mirror = Must(Log::Open("mirror", Small(Durability::kPowerLoss)));
  Must(Must(Mirror::Create(*log, *mirror, {.name = "m", .topics = {"late.payments"}}))
           ->RunUntilIdle());
  Must(mirror->Close());

  const void* trap = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::signal(SIGSEGV, [](int /*signal*/) { std::raise(SIGKILL); });
  Must(log->Append(
      Must(log->InitProducer("late.till")), {"late.payments", 0}, 7,
      {{.value = "torn"}, {.value = std::string_view(static_cast<const char*>(trap), 100)}}));
}

bool IsKilled(void (*life)()) {
  const pid_t child = fork();
  if (child == 0) {
    life();
    std::_Exit(1);
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

void WriteTable() {
  ProducerStateTable table;
  const ProducerIdentity producer = {ProducerId{7}, Epoch{2}};
  table.Register(producer, At(1));
  for (int i = 0; i < 6; ++i) table.Apply(9, {producer, 2 * i, 2, 100U + i}, 10 * i, At(50));
  std::ofstream("producer_state_table", std::ios::binary) << table.Serialize();
}

}  // namespace
}  // namespace oncelog

int main(int argc, char** argv) {
  if (argc != 2 || !std::filesystem::create_directory(argv[1])) {
    std::cerr << "usage: frozen_write_logs DIRECTORY, which must not exist\n";
    return 2;
  }
  std::filesystem::current_path(argv[1]);
  oncelog::WriteTable();
  return oncelog::IsKilled(oncelog::LiveEarly) && oncelog::IsKilled(oncelog::LiveLate) ? 0 : 1;
}
