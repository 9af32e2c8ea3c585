// A consumer that waits in a read-only opener of another process: how soon it has a record, and
// what it costs.
#include <sys/mman.h>

#include <algorithm>
#include <ctime>
#include <future>
#include <limits>

#include "shapes/shapes.h"
#include "stores/log_store.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace {

// How a writer and its reader keep in step, also across a fork().
struct Rendezvous {
  std::atomic<bool> log_exists = false;
  std::atomic<bool> reader_is_ready = false;
  std::atomic<std::int64_t> records = std::numeric_limits<std::int64_t>::max();  // Once known.

  static Rendezvous& New() {
    void* memory = mmap(nullptr, sizeof(Rendezvous), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    Require(memory != MAP_FAILED, "no shared memory");
    return *new (memory) Rendezvous;
  }

  static void Await(const std::atomic<bool>& flag) {
    for (const double start = Now(); !flag; std::this_thread::sleep_for(Duration(1))) {
      Require(Now() - start < 60, "the other process has not come");
    }
  }
};

// The writer appends to the first, and never to the second.
constexpr const char* kBusyTopic = "busy";
constexpr const char* kQuietTopic = "quiet";

class FollowedWriter {
 public:
  FollowedWriter(const Setting& setting, bool durable, Rendezvous& rendezvous)
      : log_(OpenLog(setting, OptionsFor(setting, durable))) {
    Must(log_.CreateTopic(kBusyTopic));
    Must(log_.CreateTopic(kQuietTopic));
    producer_ = Must(log_.InitProducer());
    rendezvous.log_exists = true;
  }

  Log& log() const { return log_; }
  void Append(Sequence sequence, absl::Span<const Record> records) {
    Must(log_.Append(producer_, partition_, sequence, records).status());
  }

 private:
  Log& log_;
  const TopicPartition partition_ = {kBusyTopic, 0};
  ProducerIdentity producer_;
};

Log& OpenReadOnly(const Setting& setting, const Rendezvous& rendezvous) {
  Rendezvous::Await(rendezvous.log_exists);
  return OpenLog(setting, {.read_only = true});
}

// Gives `take` the result of each poll, until the topic has yielded `rendezvous.records`.
void PollToTheEnd(const Setting& setting, Log& log, const char* topic, Rendezvous& rendezvous,
                  const std::function<void(const Records&)>& take) {
  const auto consumer = Must(log.NewConsumer());
  Must(consumer->Assign({{topic, 0}}));
  rendezvous.reader_is_ready = true;
  Records records;
  for (std::int64_t count = 0; count < rendezvous.records; count += std::ssize(records)) {
    Must(consumer->Poll(Duration(setting.smoke ? 1 : 200), records));
    take(records);
  }
}

// Each record's value is the time at which its append was called.
Figures TimeArrivals(const Setting& setting, Log& log, Rendezvous& rendezvous) {
  std::vector<double> delays;
  PollToTheEnd(setting, log, kBusyTopic, rendezvous, [&](const Records& records) {
    const double now = Now();
    for (const StoredRecord& record : records) {
      double sent = 0;
      Require(record.value->size() == sizeof sent, "another record than was written");
      std::memcpy(&sent, record.value->data(), sizeof sent);
      delays.push_back(1e6 * (now - sent));
    }
  });
  std::ranges::sort(delays);
  return {{"p50", delays[delays.size() / 2]}, {"p99", delays[delays.size() * 99 / 100]}};
}

Figures MeasureWakeUp(const Setting& setting, bool durable, bool in_process) {
  constexpr Duration kPause(3);
  Rendezvous& rendezvous = Rendezvous::New();
  rendezvous.records = 1 + static_cast<std::int64_t>(1000 * setting.seconds);
  std::optional<Child> process;
  if (!in_process) {
    process.emplace(
        [&] { return TimeArrivals(setting, OpenReadOnly(setting, rendezvous), rendezvous); });
  }
  FollowedWriter writer(setting, durable, rendezvous);
  std::future<Figures> thread;
  if (in_process) {
    thread = std::async(std::launch::async,
                        [&] { return TimeArrivals(setting, writer.log(), rendezvous); });
  }
  Rendezvous::Await(rendezvous.reader_is_ready);
  for (Sequence sequence = 0; sequence < rendezvous.records; ++sequence) {
    std::this_thread::sleep_for(kPause);
    const double now = Now();
    const Record record{.value = std::string_view(reinterpret_cast<const char*>(&now), sizeof now)};
    writer.Append(sequence, {&record, 1});
  }
  return in_process ? thread.get() : process->Join();
}

Figures MeasureIdleReader(const Setting& setting) {
  Rendezvous& rendezvous = Rendezvous::New();
  Child reader([&] {
    Log& log = OpenReadOnly(setting, rendezvous);
    const double start = Now();
    const std::clock_t before = std::clock();
    PollToTheEnd(setting, log, kQuietTopic, rendezvous, [](const Records&) {});
    return Figures{{"cpu", 100 * Ratio(std::clock() - before, CLOCKS_PER_SEC) / (Now() - start)}};
  });
  FollowedWriter writer(setting, false, rendezvous);
  writer.Append(0, kPayload.Batch(0, 1));
  Rendezvous::Await(rendezvous.reader_is_ready);
  std::this_thread::sleep_for(std::chrono::duration<double>(3 * setting.seconds));
  rendezvous.records = 0;
  return reader.Join();
}

// A burst of single appends, while another process polls `topic`, if there is one.
Figures MeasureFollowedAppends(const Setting& setting, const char* topic) {
  Rendezvous& rendezvous = Rendezvous::New();
  std::optional<Child> reader;
  if (topic != nullptr) {
    reader.emplace([&] {
      Digest read;
      PollToTheEnd(setting, OpenReadOnly(setting, rendezvous), topic, rendezvous,
                   [&](const Records& records) { read.Add(records); });
      RequireReadBack(read, kPayload.DigestOf(0, rendezvous.records));
      return Figures{{"done", 1}};
    });
  }
  const Workload workload;
  WarmMemoryFor(setting, workload);
  FollowedWriter writer(setting, false, rendezvous);
  if (reader) Rendezvous::Await(rendezvous.reader_is_ready);
  const Driven driven =
      Drive(1, setting.seconds, workload.BurstBytes(setting) / kRecordBytes,
            [&](int, std::int64_t call) { writer.Append(call, kPayload.Batch(call, 1)); });
  const std::int64_t written = driven.calls[0];
  rendezvous.records = topic == kBusyTopic ? written : 0;
  Require(!reader || !reader->Join().empty(), "the reader has failed");
  RequireReadBack(ReadPartition(writer.log(), {kBusyTopic, 0}), kPayload.DigestOf(0, written));
  return {{"rate", PerSecond(written, driven.seconds)}};
}

}  // namespace

void AddWakeUp(Section& section) {
  for (const bool durable : {false, true}) {
    const auto add = [&](const char* subject, bool in_process) {
      const auto run = [=](const Setting& s) { return MeasureWakeUp(s, durable, in_process); };
      const std::string name = durable ? "wake-up-durable/" : "wake-up/";
      return section.Add({name + subject, run, 3}, "In one process");
    };
    const Source other = add("other-process", false);
    const Source same = add("same-process", true);
    section.rows.push_back({std::string("Append to a Poll in another process, ") +
                                (durable ? "durable" : "kProcessKill"),
                            "us",
                            Figure(other, "p50"),
                            {Figure(same, "p50")},
                            {Target::kRatioUnder, 5}});
    section.rows.push_back({"The same, p99", "us", Figure(other, "p99"), {Figure(same, "p99")}});
  }
  section.rows.push_back({"That Poll, while nothing is written", "% of a core",
                          Figure(section.Add({"wake-up/idle", MeasureIdleReader, 3}), "cpu")});

  const auto add = [&](const char* name, const char* topic) {
    return section.Add({name, [=](const Setting& s) { return MeasureFollowedAppends(s, topic); }},
                       "No reader");
  };
  const Source alone = add("followed/not", nullptr);
  section.rows.push_back({"Append 1 record, while another process waits for another topic",
                          "records/s",
                          add("followed/waiting", kQuietTopic),
                          {alone}});
  section.rows.push_back({"Append 1 record, while another process reads each",
                          "records/s",
                          add("followed/tailing", kBusyTopic),
                          {alone}});
}

}  // namespace oncelog::bench
