// oncelog against Apache Kafka: a broker on loopback, and its storage layer without the network.
#include <unistd.h>

#include "absl/strings/str_format.h"
#include "oncelog/processor.h"
#include "sections.h"
#include "stores/log_store.h"
#include "suite/local_kafka.h"
#include "suite/measure.h"
#include "suite/shell.h"

#ifdef ONCELOG_HAVE_KAFKA
#include "oncelog/kafka.h"
#endif

namespace oncelog::bench {
namespace {

void LoadInput(Backend& backend, const std::string& topic, std::int64_t records) {
  const auto producer = Must(backend.NewProducer());
  for (std::int64_t i = 0; i < records; ++i) Must(producer->Send(topic, kPayload.Batch(i, 1)[0]));
  Must(producer->Flush());
}

// Copies one topic to another. The clock runs from the first record, so joining is not counted.
double ProcessorRate(const Setting& setting, Backend& backend, const std::string& name) {
  const std::string input = name + "-in";
  const std::string output = name + "-out";
  const std::int64_t records = setting.Size(1'000'000);
  Must(backend.CreateTopic(input));
  Must(backend.CreateTopic(output));
  LoadInput(backend, input, records);

  std::unique_ptr<Processor> processor;
  std::int64_t copied = 0;
  double start = 0;
  const auto copy = [&](const StoredRecord& record, Context& context) {
    if (start == 0) start = Now();
    copied = record.offset + 1;
    if (copied == records || (copied % 500 == 0 && Now() - start > 5 * setting.seconds)) {
      processor->Stop();
    }
    return context.Send(output, {.key = record.key, .value = record.value});
  };
  processor = Must(Processor::Create(
      backend, {.group = name, .transactional_id = name, .inputs = {input}}, copy));
  Must(processor->Run());
  const double rate = PerSecond(copied, Now() - start);
  processor.reset();
  RequireReadBack(ConsumeAll(backend, output), kPayload.DigestOf(0, copied));
  Must(backend.DeleteTopic(input));
  Must(backend.DeleteTopic(output));
  return rate;
}

Figures MeasureProcessor(const Setting& setting, Backend& backend) {
  const std::string name = "run" + std::to_string(getpid());
  ProcessorRate(setting, backend, name + "-warm-up");
  return {{"rate", ProcessorRate(setting, backend, name)}};
}

#ifdef ONCELOG_HAVE_KAFKA
std::unique_ptr<Backend> Connect(const Setting& setting, Properties properties = {}) {
  properties["bootstrap.servers"] = KafkaAddress(setting);
  return Must(kafka::Connect(properties));
}

Figures MeasureProcessorOnBroker(const Setting& setting) {
  return MeasureProcessor(setting, *Connect(setting));
}
#endif

void AddProcessor(Section& section) {
  const Source broker{"processor/broker", "Local broker, acks=all, no fsync"};
#ifdef ONCELOG_HAVE_KAFKA
  section.Add({broker.trial, MeasureProcessorOnBroker, 3});
  section.finish = StopKafka;
#endif
  for (const bool durable : {true, false}) {
    const auto run = [=](const Setting& setting) {
      return MeasureProcessor(setting, OpenLog(setting, OptionsFor(setting, durable)));
    };
    section.rows.push_back(
        {durable ? "Processor, fdatasync at each commit" : "Processor, kProcessKill",
         "records/s",
         section.Add({durable ? "processor/durable" : "processor/process-kill", run, 3}),
         {broker},
         {Target::kRatioAtLeast, 10}});
  }
}

// Counts by key and sends each new count. `count` does that from NAME-in to NAME-out, and gives the
// rate over the second half of the records; the first warms it up.
using Counter = std::function<double(const std::string& name, std::int64_t records)>;

Figures MeasureCount(const Setting& setting, Backend& backend, const Counter& count) {
  constexpr std::int64_t kKeys = 10'000;
  const std::string name = "count" + std::to_string(getpid());
  const std::int64_t records = setting.Size(1'000'000);
  for (const char* end : {"-in", "-out"}) Must(backend.CreateTopic(name + end));
  const auto producer = Must(backend.NewProducer());
  for (std::int64_t i = 0; i < records; ++i) {
    Must(producer->Send(name + "-in", {std::to_string(i % kKeys), kPayload.Batch(i, 1)[0].value}));
  }
  Must(producer->Flush());
  const double rate = count(name, records);

  const auto consumer = Must(backend.NewConsumer());
  Must(consumer->Assign({{name + "-out", 0}}));
  std::int64_t seen = 0;
  for (Records polled; !polled.empty() || !Must(consumer->AtEnd());) {
    Must(consumer->Poll(Duration(10), polled));
    for (const StoredRecord& record : polled) {
      Require(record.value == std::to_string(seen++ / kKeys + 1), "a count is wrong");
    }
  }
  Require(seen == records, "counts are missing");
  return {{"rate", rate}};
}

Figures CountOnProcessor(const Setting& setting, Backend& backend, int per_transaction) {
  return MeasureCount(setting, backend, [&](const std::string& name, std::int64_t records) {
    const std::string output = name + "-out";
    double halfway = 0;
    double end = 0;
    const auto count = [&](const StoredRecord& record, Context& context) {
      if (record.offset == records / 2) halfway = Now();
      if (record.offset == records - 1) end = Now();
      const std::string sum =
          std::to_string(std::stoll(context.Get(*record.key).value_or("0")) + 1);
      Must(context.Put(*record.key, sum));
      return context.Send(output, {record.key, sum});
    };
    const ProcessorOptions options = {.group = name,
                                      .transactional_id = name,
                                      .inputs = {name + "-in"},
                                      .state_topic = name + "-state",
                                      .max_records_per_transaction = per_transaction};
    Must(Must(Processor::Create(backend, options, count))->RunUntilIdle());
    return PerSecond(records - records / 2, end - halfway);
  });
}

void AddCount(Section& section) {
  const Source streams{"count/streams", "Kafka Streams"};
  const auto add = [&](const std::string& title, const std::string& name,
                       decltype(Trial::run) run) {
    section.rows.push_back({"Keyed count " + title,
                            "records/s",
                            section.Add({"count/" + name, std::move(run), 3}),
                            {streams}});
  };
  add("on a Log, fdatasync at each commit", "durable", [](const Setting& setting) {
    return CountOnProcessor(setting, OpenLog(setting, OptionsFor(setting, true)), 500);
  });
#ifdef ONCELOG_HAVE_KAFKA
  add("on the broker", "broker",
      [](const Setting& setting) { return CountOnProcessor(setting, *Connect(setting), 500); });
  add("on the broker, tuned", "broker-tuned", [](const Setting& setting) {
    return CountOnProcessor(setting, *Connect(setting, {{"queued.min.messages", "1000000"}}),
                            20'000);
  });
  const auto on_streams = [](const Setting& setting) {
    return MeasureCount(
        setting, *Connect(setting), [&](const std::string& name, std::int64_t records) {
          const std::string command =
              JavaCommand("benchmarks/streams/StreamsBench.java", "benchmarks/streams/pom.xml",
                          "-Dorg.slf4j.simpleLogger.defaultLogLevel=error") +
              absl::StrFormat(R"( %s %s "$DIRECTORY" %d)", KafkaAddress(setting), name, records);
          return ParseFigures(Shell(setting.directory, command)).at("rate");
        });
  };
  section.Add({streams.trial, on_streams, 3});
#endif
}

Figures MeasureUnifiedLog(const Setting& setting) {
  const std::string command =
      JavaCommand("benchmarks/UnifiedLogBench.java", "tests/kafka/pom.xml") +
      absl::StrFormat(R"( "$DIRECTORY" %f %d)", setting.seconds, setting.Size(kReadRecords));
  return ParseFigures(Shell(setting.directory, command));
}

void AddStorageLayer(Section& section) {
  const Source kafka = section.Add({"storage/unified-log", MeasureUnifiedLog, 3}, "UnifiedLog");
  const auto add = [&](const char* title, Trial trial) {
    const std::string workload = trial.name;
    trial.name = "storage/" + workload;
    trial.rounds = 3;
    section.rows.push_back({title, "records/s", section.Add(trial), {Figure(kafka, workload)}});
  };
  add("Append 1 record, kProcessKill", WriteTrial("append1", {.records = 1}, OnLog()));
  add("Append 100 records, kProcessKill", WriteTrial("append100", {.records = 100}, OnLog()));
  add("Durable append, 1 thread", WriteTrial("durable1", {.durable = true}, OnLog()));
  add("Read committed", ReadTrial("read", OnLog()));
}

}  // namespace

Section KafkaSection() {
  Section section{.name = "kafka"};
  AddProcessor(section);
  AddCount(section);
  AddStorageLayer(section);
  return section;
}

}  // namespace oncelog::bench
