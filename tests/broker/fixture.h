// A Node over a log in memory, without sockets, and with a clock that the test moves.
#ifndef ONCELOG_TESTS_BROKER_FIXTURE_H_
#define ONCELOG_TESTS_BROKER_FIXTURE_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "broker/requests.h"
#include "conformance/helpers.h"
#include "gmock/gmock.h"
#include "support/status.h"

namespace oncelog::broker {

using test::Must;

inline void PrintTo(Code code, std::ostream* out) { *out << "code " << static_cast<int>(code); }

// The answer for the only partition.
auto Only(const auto& response) { return response.topics.at(0).partitions.at(0); }

// The topic "t" has two partitions. Unless a call says otherwise, it is about the first, the
// transactional id "id" and the group "g".
class NodeTest : public testing::Test {
 protected:
  // A request on a connection of its own, which may have to wait.
  template <typename Request>
  struct Asked {
    bool waits() const { return connection->is_waiting && !connection->is_closed; }
    typename Request::Response answer() const {
      auto response = TakeAnswer<Request>(connection->output, version);
      EXPECT_TRUE(response) << "no answer to " << Request::kApi.name;
      return response.value_or(typename Request::Response());
    }

    std::shared_ptr<Connection> connection;
    int version;
  };

  NodeTest() {
    EXPECT_OK(log_->CreateTopic("t", {.partitions = 2}));
    Restart();
  }

  void Restart(harness::BrokerOptions options = {}) {
    options.logger = [this](Severity, std::string_view message) { told_ += message; };
    node_.emplace(*log_, options, readiness_);
  }

  std::shared_ptr<Connection> SendBytes(std::string bytes) {
    auto connection = node_->Connect();
    connection->input = std::move(bytes);
    Pass({});
    return connection;
  }

  template <typename Request>
  Asked<Request> Send(const Request& request, int version = Request::kApi.newest) {
    return {SendBytes(Framed(request, version)), version};
  }

  template <typename Request>
  typename Request::Response Ask(const Request& request, int version = Request::kApi.newest) {
    return Send(request, version).answer();
  }

  // Returns how long the node would then sleep.
  os::Instant::duration Pass(Duration time) { return node_->Advance(now_ += time) - now_; }

  static ProduceRequest Producing(std::string batch, NullableString id = {}, int partition = 0) {
    return {.transactional_id = std::move(id),
            .topics = {{"t", {{partition, {std::move(batch)}}}}}};
  }

  static ProduceRequest InTransaction(WireProducer producer, int sequence, const std::string& words,
                                      int partition = 0) {
    return Producing(BatchOf(words, {.attributes = BatchHeader::kTransactional,
                                     .producer = producer,
                                     .base_sequence = sequence}),
                     "id", partition);
  }

  static FetchRequest Fetching(Offset from, bool read_committed = true, int max_wait_ms = 0) {
    return {.max_wait_ms = max_wait_ms,
            .read_committed = read_committed,
            .topics = {{"t", {{.offset = from}}}}};
  }

  WireProducer Init(int timeout_ms = 900'000) {
    const InitProducerIdResponse response = Ask(InitProducerIdRequest{"id", timeout_ms});
    EXPECT_EQ(response.error, Code::kNone);
    return response.producer;
  }

  Code AddPartition(WireProducer producer, int partition = 0) {
    return Only(Ask(AddPartitionsToTxnRequest{"id", producer, {{"t", {partition}}}})).error;
  }

  // A new holder of "id", whose open transaction has these records.
  WireProducer Begun(const std::string& words, int timeout_ms = 900'000) {
    const WireProducer producer = Init(timeout_ms);
    EXPECT_EQ(AddPartition(producer), Code::kNone);
    EXPECT_EQ(Only(Ask(InTransaction(producer, 0, words))).error, Code::kNone);
    return producer;
  }

  Code End(WireProducer producer, bool commit = true) {
    return Ask(EndTxnRequest{"id", producer, commit}).error;
  }

  static JoinGroupRequest Joining(Membership member = {}, std::string metadata = "") {
    return {"g",          kSessionMs,
            kRebalanceMs, std::move(member),
            "consumer",   {{"range", {std::move(metadata)}}}};
  }

  // The only member of a stable group.
  Membership Joined(NullableString instance_id = {}) {
    Membership member = {.instance_id = std::move(instance_id)};
    if (!member.instance_id) member.id = Ask(Joining()).member_id;
    const JoinGroupResponse joined = Ask(Joining(member));
    member.generation = joined.generation;
    member.id = joined.member_id;
    EXPECT_EQ(Ask(SyncGroupRequest{"g", member, {{member.id, {"all"}}}}).assignment.data, "all");
    return member;
  }

  Code Heartbeat(const Membership& member) { return Ask(HeartbeatRequest{"g", member}).error; }

  void Put(const std::string& words) { test::Put(*Must(log_->NewProducer()), {"t", 0}, words); }

  // Read from the log itself.
  std::string Stored(Isolation isolation = Isolation::kReadCommitted) {
    Records records;
    EXPECT_OK(log_->Read({"t", 0}, Must(log_->WatermarksOf({"t", 0})).start, records, {isolation}));
    std::string words;
    for (const StoredRecord& record : records) test::AppendValuesTo(words)(record);
    return words;
  }

  // Each record as "OFFSET:VALUE", and each marker as "OFFSET:marker".
  static std::string Shown(const FetchResponse::Partition& fetched) {
    std::string shown;
    for (Decoder in(fetched.records.data); !in.rest().empty();) {
      BatchHeader header;
      in(header);
      for (int i = 0; i < header.count; ++i) {
        Decoder record(in.Take(in.Zigzag()));
        record.Take(1);
        record.Zigzag();
        shown +=
            (shown.empty() ? "" : " ") + std::to_string(header.base_offset + record.Zigzag()) + ":";
        record.Take(std::max<std::int64_t>(record.Zigzag(), 0));
        shown += (header.attributes & BatchHeader::kControl) != 0 ? "marker"
                                                                  : record.Take(record.Zigzag());
      }
    }
    return shown;
  }

  static constexpr int kSessionMs = 10'000;
  static constexpr int kRebalanceMs = 25'000;

  const std::unique_ptr<Log> log_ = Must(Log::OpenInMemory({.background_threads = false}));
  os::Readiness readiness_;
  std::string told_;
  std::optional<Node> node_;
  os::Instant now_;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_TESTS_BROKER_FIXTURE_H_
