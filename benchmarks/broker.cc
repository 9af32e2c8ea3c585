// The test broker against Apache Kafka, each in a process of its own.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>

#include "absl/strings/str_format.h"
#include "sections.h"
#include "stores/log_store.h"
#include "suite/local_kafka.h"
#include "suite/measure.h"

#if defined(ONCELOG_HAVE_KAFKA) && defined(ONCELOG_TOOL)
#include <librdkafka/rdkafka.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "oncelog/kafka.h"

namespace oncelog::bench {
namespace {

double PeakMegabytesOf(int process) {
  return Ratio(ProcNumber(absl::StrFormat("/proc/%d/status", process).c_str(), "VmHWM:") * 1024,
               kMB);
}

// `oncelog broker`, from its start to the end of this object.
class BrokerProcess {
 public:
  explicit BrokerProcess(int partitions) {
    const std::string topic = absl::StrFormat("first:%d", partitions);
    std::array<int, 2> ends = {};
    Require(pipe(ends.data()) == 0 && (id_ = fork()) >= 0, "cannot start a process");
    if (id_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(ends[1], STDOUT_FILENO);
      execl(ONCELOG_TOOL, "oncelog", "broker", "--topic", topic.c_str(), nullptr);
      _exit(1);
    }
    close(ends[1]);
    for (char byte = 0; read(ends[0], &byte, 1) == 1 && byte != '\n';) address_ += byte;
    close(ends[0]);
    Require(!address_.empty(), "the broker did not start");
  }
  ~BrokerProcess() {
    kill(id_, SIGTERM);
    waitpid(id_, nullptr, 0);
  }

  int id() const { return id_; }
  const std::string& address() const { return address_; }

 private:
  int id_ = 0;
  std::string address_;
};

Figures StartOurs(int partitions) {
  const double start = Now();
  const BrokerProcess broker(partitions);
  const double seconds = Now() - start;
  const auto client = Must(kafka::Connect({{"bootstrap.servers", broker.address()}}));
  Require(Must(client->OptionsOf("first")).partitions == partitions, "the topic is missing");
  return {{"ms", seconds * 1000}, {"MB", PeakMegabytesOf(broker.id())}};
}

// It is timed at its second start, which spares it the formatting of its storage.
Figures StartKafka(const Setting& setting) {
  // The end of the owner takes down what is in this directory, and that can be a second late.
  const std::filesystem::path own = setting.directory / std::to_string(getpid());
  setenv("ONCELOG_KAFKA_OWNER", std::to_string(getpid()).c_str(), 1);
  RunCluster(own, "up");
  RunCluster(own, "kill 1");
  const double start = Now();
  RunCluster(own, "restart 1");
  const double seconds = Now() - start;
  int process = 0;
  std::ifstream(own / "broker/1/pid") >> process;
  const Figures figures = {{"ms", seconds * 1000}, {"MB", PeakMegabytesOf(process)}};
  StopKafka(own);
  return figures;
}

void Check(rd_kafka_error_t* error) { Require(error == nullptr, rd_kafka_error_string(error)); }

struct ClientKind {
  std::string name = {};
  Properties settings = {};
  // Without one, librdkafka looks only every 10 ms whether a commit's records have arrived.
  bool has_delivery_callback = true;
};

// One transaction after another from one plain librdkafka producer, after as long a warm-up.
Figures Transact(const Setting& setting, const std::string& address, const ClientKind& client,
                 int records) {
  const std::string name = "transactions" + std::to_string(getpid());
  const auto backend = Must(kafka::Connect({{"bootstrap.servers", address}}));
  Must(backend->CreateTopic(name));
  Properties settings = client.settings;
  settings.insert({{"bootstrap.servers", address}, {"transactional.id", name}, {"log_level", "0"}});
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  for (const auto& [key, value] : settings) {
    Require(rd_kafka_conf_set(conf, key.c_str(), value.c_str(), nullptr, 0) == RD_KAFKA_CONF_OK,
            key);
  }
  const auto on_delivery = [](rd_kafka_t*, const rd_kafka_message_t* message, void*) {
    Require(message->err == RD_KAFKA_RESP_ERR_NO_ERROR, "a record was not delivered");
  };
  if (client.has_delivery_callback) rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
  rd_kafka_t* producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, nullptr, 0);
  rd_kafka_topic_t* topic = rd_kafka_topic_new(producer, name.c_str(), nullptr);
  Check(rd_kafka_init_transactions(producer, -1));

  std::int64_t sent = 0;
  const auto transact = [&](int /*thread*/, std::int64_t /*call*/) {
    Check(rd_kafka_begin_transaction(producer));
    for (int i = 0; i < records; ++i) {
      const Record record = kPayload.Batch(sent++, 1)[0];
      Require(rd_kafka_produce(topic, 0, RD_KAFKA_MSG_F_COPY,
                               const_cast<char*>(record.value->data()), record.value->size(),
                               record.key->data(), record.key->size(), nullptr) == 0,
              "cannot produce");
    }
    Check(rd_kafka_commit_transaction(producer, -1));
  };
  Drive(1, 10 * setting.seconds, INT64_MAX, transact);
  const Driven driven = Drive(1, 10 * setting.seconds, INT64_MAX, transact);
  rd_kafka_topic_destroy(topic);
  rd_kafka_destroy(producer);
  RequireReadBack(ConsumeAll(*backend, name), kPayload.DigestOf(0, sent));
  Must(backend->DeleteTopic(name));
  return {{"rate", PerSecond(driven.calls[0], driven.seconds)}};
}

void AddStart(Section& section) {
  const Source kafka = section.Add({"start/kafka", StartKafka, 3}, "Kafka, with no topic");
  for (const int partitions : {100, 1000}) {
    const Source ours = section.Add({absl::StrFormat("start%d/oncelog", partitions),
                                     [=](const Setting&) { return StartOurs(partitions); }, 9});
    for (const auto& [what, unit] :
         {std::pair("Time until ready", "ms"), {"Resident memory", "MB"}}) {
      section.rows.push_back({absl::StrFormat("%s, %d partitions", what, partitions),
                              unit,
                              Figure(ours, unit),
                              {Figure(kafka, unit)},
                              {Target::kUnder, 20}});
    }
  }
}

void AddTransactions(Section& section, const ClientKind& client) {
  for (const int records : {10, 100}) {
    const std::string name = absl::StrFormat("%s%d/", client.name, records);
    const auto on_ours = [=](const Setting& setting) {
      return Transact(setting, BrokerProcess(1).address(), client, records);
    };
    const auto on_kafka = [=](const Setting& setting) {
      return Transact(setting, KafkaAddress(setting), client, records);
    };
    section.rows.push_back(
        {absl::StrFormat("Transactions of %d records, %s client", records, client.name),
         "commits/s",
         section.Add({name + "oncelog", on_ours, 3}),
         {section.Add({name + "kafka", on_kafka, 3}, "Kafka")},
         {Target::kRatioAtLeast, 3}});
  }
}

}  // namespace

Section BrokerSection() {
  Section section{.name = "broker", .finish = StopKafka};
  AddStart(section);
  AddTransactions(section, {"default"});
  AddTransactions(
      section,
      {"tuned", {{"linger.ms", "0"}, {"retry.backoff.ms", "1"}, {"socket.nagle.disable", "true"}}});
  AddTransactions(section, {.name = "no-callback", .has_delivery_callback = false});
  return section;
}

}  // namespace oncelog::bench
#else
// Without librdkafka and the tool, it has no trials.
oncelog::bench::Section oncelog::bench::BrokerSection() { return {.name = "broker"}; }
#endif
