// Sends a Node requests of every kind and version, filled at random, and some of them damaged.
// Names and numbers are few, and ids are taken from the answers, so that many requests get far.
#ifndef ONCELOG_TESTS_BROKER_RANDOM_CLIENT_H_
#define ONCELOG_TESTS_BROKER_RANDOM_CLIENT_H_

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "broker/requests.h"

namespace oncelog::broker {

class RandomClient : public FieldVisitor<RandomClient> {
 public:
  // `below(n)` gives a number from 0 to n - 1.
  RandomClient(Node& node, std::function<int(int)> below)
      : FieldVisitor({}), node_(node), below_(std::move(below)) {}

  // False if a whole request closed its connection, or an answer was not of its kind.
  bool Step() {
    now_ += Duration(below_(3));
    return StepWithOneOf<
        ProduceRequest, ProduceRequest, ProduceRequest, FetchRequest, ListOffsetsRequest,
        DeleteRecordsRequest, InitProducerIdRequest, AddPartitionsToTxnRequest,
        AddPartitionsToTxnRequest, AddOffsetsToTxnRequest, EndTxnRequest, JoinGroupRequest,
        JoinGroupRequest, SyncGroupRequest, HeartbeatRequest, LeaveGroupRequest,
        DescribeGroupsRequest, ListGroupsRequest, DeleteGroupsRequest, OffsetCommitRequest,
        TxnOffsetCommitRequest, OffsetFetchRequest, ApiVersionsRequest, MetadataRequest,
        FindCoordinatorRequest, CreateTopicsRequest, CreatePartitionsRequest, DeleteTopicsRequest,
        DescribeConfigsRequest, AlterConfigsRequest, IncrementalAlterConfigsRequest>();
  }

  int closed() const { return closed_; }

  // It fills the fields of every version.
  void Since(int /*version*/, auto&... fields) { (*this)(fields...); }
  void Until(int /*version*/, auto&... fields) { (*this)(fields...); }
  template <Scalar T>
  void Visit(T& number) {
    constexpr std::array<std::int64_t, 10> kOdd = {-1, -2,        1,         2,         4,
                                                   50, INT16_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    if (Rarely()) number = static_cast<T>(kOdd[below_(kOdd.size())]);
  }
  void Visit(bool& flag) { flag = below_(2) == 1; }
  void Visit(std::string& text) {
    constexpr std::array kOdd = {"", "b", "/", "cleanup.policy", "compact", "max.message.bytes",
                                 "9"};
    text = Rarely() ? kOdd[below_(kOdd.size())] : "a";
  }
  void Visit(Bytes& bytes) { Visit(bytes.data); }
  template <typename T>
  void Visit(std::optional<T>& value) {
    if (below_(2) == 1) Visit(value.emplace());
  }
  template <typename T>
  void Visit(std::vector<T>& array) {
    array.resize(Rarely() ? below_(4) : 1);
    for (T& element : array) Visit(element);
  }
  template <typename Structure>
    requires std::is_class_v<Structure>
  void Visit(Structure& structure) {
    structure.Fields(*this);
  }

 private:
  static constexpr int kOpen = 4;

  bool Rarely() { return below_(8) == 7; }

  void Damage(std::string& bytes) {
    for (int left = 1 + below_(4); left > 0 && !bytes.empty(); --left) {
      const int at = below_(static_cast<int>(bytes.size()));
      if (Rarely()) return bytes.resize(at);
      bytes[at] = static_cast<char>(below_(256));
    }
  }

  // Its checksum holds, so that damage reaches the parser of the records.
  std::string RandomBatch(bool is_transactional) {
    BatchHeader header = {.producer = producer_, .base_sequence = 2 * below_(3)};
    if (is_transactional) header.attributes = BatchHeader::kTransactional;
    std::string records = EncodedWords("x y", header);
    if (Rarely()) Visit(header);
    if (Rarely()) Damage(records);
    return Sealed(header, records);
  }

  template <typename... Request>
  bool StepWithOneOf() {
    constexpr std::array kSteps = {&RandomClient::StepWith<Request>...};
    return (this->*kSteps[below_(kSteps.size())])();
  }

  template <typename Request>
  bool StepWith() {
    Request request;
    if constexpr (requires { request.session_timeout_ms; }) request.session_timeout_ms = 200;
    Visit(request);
    if constexpr (requires { request.producer; }) {
      request.producer = Rarely() ? request.producer : producer_;
    }
    if constexpr (requires { request.member; }) {
      request.member = Rarely() ? Membership() : members_[below_(2)];
    }
    if constexpr (std::is_same_v<Request, ProduceRequest>) {
      request.acks = -1;
      request.topics = {{"a", {{0, {RandomBatch(request.transactional_id.has_value())}}}}};
    }
    const int version =
        Request::kApi.newest -
        (below_(2) == 0 ? 0 : below_(Request::kApi.newest - Request::kApi.oldest + 1));
    std::string body = Framed(request, version).substr(4);
    const bool is_damaged = Rarely();
    if (is_damaged) Damage(body);

    // The last few stay open, so that some are answered late.
    const auto connection = open_[below_(kOpen)] = node_.Connect();
    connection->input = WithSize(body);
    node_.Advance(now_);
    closed_ += connection->is_closed ? 1 : 0;
    if (is_damaged || connection->is_waiting) return true;
    const auto response = TakeAnswer<Request>(connection->output, version);
    if (!response) return false;
    if constexpr (requires { response->producer; }) {
      if (response->error == Code::kNone) producer_ = response->producer;
    }
    if constexpr (requires { response->member_id; }) {
      members_[below_(2)] = {response->generation, response->member_id};
      if (Rarely()) members_[below_(2)] = {.instance_id = "a"};
    }
    return true;
  }

  Node& node_;
  const std::function<int(int)> below_;
  os::Instant now_ = {};
  std::array<std::shared_ptr<Connection>, kOpen> open_;
  WireProducer producer_;
  std::array<Membership, 2> members_;
  int closed_ = 0;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_TESTS_BROKER_RANDOM_CLIENT_H_
