// The program that wrote from_1_0/, built with release 1.0. It is kept to show what those files
// hold. Never write them again.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "till.h"
#include "writing.h"

namespace oncelog::frozen::till {
namespace {

std::unique_ptr<Log> Open(const char* name) {
  return Log::Open(name, {.segment_bytes = 64 << 10, .background_threads = false}).value();
}

// It dies in the middle of a transaction of the processor.
void PayAndSum() {
  const auto log = Open("log");
  Ok(log->CreateTopic("payments", {.partitions = 2}));
  Ok(log->CreateTopic("sums", {.partitions = 2}));
  for (int number = 0; number < kPaymentsOf1_0; ++number) Ok(Pay(*log, number).status());
  int calls = 0;
  const auto sum = [&](const StoredRecord& payment, Context& context) {
    if (++calls == 1550) std::raise(SIGKILL);
    return Sum(payment, context);
  };
  Ok(Processor::Create(*log, Summing(), sum).value()->RunUntilIdle());
}

// A spool's source. It dies when the destination has records that the source has yet to delete.
class Dying final : public Backend {
 public:
  explicit Dying(Log& log) : log_(log) {}

  absl::Status DeleteBefore(const TopicPartition& partition, Offset offset) override {
    if (offset > 400) std::raise(SIGKILL);
    return log_.DeleteBefore(partition, offset);
  }

  absl::StatusOr<std::unique_ptr<Consumer>> NewConsumer(ConsumerOptions options) override {
    return log_.NewConsumer(options);
  }
  absl::StatusOr<std::map<std::string, TopicOptions>> ListTopics() override {
    return log_.ListTopics();
  }
  absl::StatusOr<Watermarks> WatermarksOf(const TopicPartition& partition) override {
    return log_.WatermarksOf(partition);
  }
  absl::StatusOr<std::string> IdentityOf(std::string_view topic) override {
    return log_.IdentityOf(topic);
  }
  absl::Status Sync() override { return log_.Sync(); }

  // The mirror of release 1.0 calls none of these on its source.
  absl::StatusOr<std::unique_ptr<Producer>> NewProducer(ProducerOptions) override { std::abort(); }
  absl::Status CreateTopic(std::string_view, const TopicOptions&) override { std::abort(); }
  absl::Status AlterTopic(std::string_view, const TopicOptions&) override { std::abort(); }
  absl::Status DeleteTopic(std::string_view) override { std::abort(); }
  absl::StatusOr<Offset> OffsetForTime(const TopicPartition&, Timestamp) override { std::abort(); }
  absl::StatusOr<std::vector<std::string>> ListGroups() override { std::abort(); }
  absl::StatusOr<Offsets> CommittedOffsets(std::string_view) override { std::abort(); }
  absl::Status ResetOffsets(std::string_view, const Offsets&) override { std::abort(); }
  absl::StatusOr<std::optional<std::string>> Bookmark(std::string_view) override { std::abort(); }

 private:
  Log& log_;
};

void CleanAndSpool() {
  const auto log = Open("log");
  Ok(log->Clean());
  Dying source(*log);
  const auto far = Open("far");
  Ok(Mirror::Create(source, *far, Spooling()).value()->RunUntilIdle());
}

bool EndsBySigkill(void (*life)()) {
  const pid_t child = fork();
  if (child == 0) {
    life();
    std::_Exit(1);
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && status == SIGKILL;
}

}  // namespace
}  // namespace oncelog::frozen::till

int main(int argc, char** argv) {
  namespace till = oncelog::frozen::till;
  if (!oncelog::frozen::Enter(argc, argv, "1.0.0")) return 2;
  return till::EndsBySigkill(till::PayAndSum) && till::EndsBySigkill(till::CleanAndSpool) ? 0 : 1;
}
