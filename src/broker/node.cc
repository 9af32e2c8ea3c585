#include "broker/node.h"

#include <algorithm>
#include <climits>
#include <type_traits>
#include <utility>

#include "base/status.h"
#include "embedded/log_access.h"
#include "harness/aborted_input.h"

namespace oncelog::broker {
namespace {

// Each request and each response starts with its size.
constexpr std::size_t kSizeBytes = sizeof(std::uint32_t);
std::size_t SizeOfNext(std::string_view input) { return Decoder(input).Fixed<std::uint32_t>(); }

// A client that does not read its answers gets no more.
constexpr std::size_t kMostUnsentBytes = 1 << 20;

template <typename Request>
absl::StatusOr<Request> Decode(Decoder& in) {
  Request request;
  in(request);
  if (in.ok()) return request;  // Like Kafka, it overlooks bytes that follow.
  return Fail(Error::kInvalidArgument,
              "a %s request is malformed, or has more than %d elements in its arrays",
              Request::kApi.name, Decoder::kMostElements);
}

template <typename Service, typename Request>
auto HandleBy(Service& service, const Request& request, const Arrival& arrival) {
  if constexpr (requires { service.Handle(request, arrival); }) {
    return service.Handle(request, arrival);
  } else {
    return service.Handle(request);
  }
}

template <typename Request>
constexpr bool kIsSighted = std::is_constructible_v<Sighting, Seen<Request>>;

template <typename Request>
NullableString TransactionalIdOf(const Request& request) {
  if constexpr (requires { request.transactional_id; }) return request.transactional_id;
  return std::nullopt;
}

}  // namespace

bool Connection::has_request() const { return input.size() >= kSizeBytes + SizeOfNext(input); }

// One request, and the way back to its client. That may have gone by the time of the answer.
struct Node::Exchange {
  template <typename Response>
  void Answer(Response response) const {
    const std::shared_ptr<Connection> to = Finish();
    if (to == nullptr) return;
    const std::size_t start = to->output.size();
    Encoder out(to->output, version);
    out.Fixed(std::uint32_t{0});
    out.Fixed(correlation_id);
    // A client must be able to read that answer before it knows any versions.
    if (!std::is_same_v<Response, ApiVersionsResponse>) out.NoTags();
    out(response);
    out.Overwrite(start, static_cast<std::uint32_t>(to->output.size() - start - kSizeBytes));
  }

  // Lets the next request in. Null unless the connection is open.
  std::shared_ptr<Connection> Finish() const {
    if (!is_open()) return nullptr;
    connection.lock()->is_waiting = false;
    return connection.lock();
  }

  // For a client that wants no answer. Only a closed connection can tell it of an error.
  void EndUnanswered(bool has_failed) const {
    if (has_failed) Close();
    Finish();
  }

  void Close() const {
    if (is_open()) connection.lock()->is_closed = true;
  }

  bool is_open() const { return !connection.expired() && !connection.lock()->is_closed; }

  std::weak_ptr<Connection> connection;
  std::int32_t correlation_id = 0;
  Version version;
  Arrival arrival;
};

struct Node::Route {
  template <typename Request, auto kService>
  static constexpr Route To() {
    return {Request::kApi, &Node::ServeAs<Request, kService>};
  }

  Api api;
  // An error closes the connection.
  absl::Status (Node::*serve)(Decoder&, const Exchange&);
};

absl::Span<const Node::Route> Node::Routes() {
  static constexpr Route kRoutes[] = {
      {ApiVersionsRequest::kApi, &Node::ServeVersions},
      {FetchRequest::kApi, &Node::ServeFetch},
      Route::To<ProduceRequest, &Node::partitions_>(),
      Route::To<ListOffsetsRequest, &Node::partitions_>(),
      Route::To<DeleteRecordsRequest, &Node::partitions_>(),
      Route::To<InitProducerIdRequest, &Node::transactions_>(),
      Route::To<AddPartitionsToTxnRequest, &Node::transactions_>(),
      Route::To<AddOffsetsToTxnRequest, &Node::transactions_>(),
      Route::To<EndTxnRequest, &Node::transactions_>(),
      Route::To<JoinGroupRequest, &Node::groups_>(),
      Route::To<SyncGroupRequest, &Node::groups_>(),
      Route::To<HeartbeatRequest, &Node::groups_>(),
      Route::To<LeaveGroupRequest, &Node::groups_>(),
      Route::To<DescribeGroupsRequest, &Node::groups_>(),
      Route::To<ListGroupsRequest, &Node::groups_>(),
      Route::To<OffsetCommitRequest, &Node::offsets_>(),
      Route::To<TxnOffsetCommitRequest, &Node::offsets_>(),
      Route::To<OffsetFetchRequest, &Node::offsets_>(),
      Route::To<DeleteGroupsRequest, &Node::offsets_>(),
      Route::To<MetadataRequest, &Node::topics_>(),
      Route::To<FindCoordinatorRequest, &Node::topics_>(),
      Route::To<CreateTopicsRequest, &Node::topics_>(),
      Route::To<CreatePartitionsRequest, &Node::topics_>(),
      Route::To<DeleteTopicsRequest, &Node::topics_>(),
      Route::To<DescribeConfigsRequest, &Node::topics_>(),
      Route::To<AlterConfigsRequest, &Node::topics_>(),
      Route::To<IncrementalAlterConfigsRequest, &Node::topics_>(),
  };
  return kRoutes;
}

Node::Node(Log& log, harness::BrokerOptions options, const os::Readiness& readiness,
           Director* director)
    : cluster_{log, std::move(options)},
      director_(director),
      fetches_(cluster_, settings_, readiness, [director](const TopicPartition& partition) {
        return director != nullptr ? director->LimitOf(partition) : INT64_MAX;
      }) {}

Node::~Node() {
  HadMemoryFor([&] { transactions_.Fence(std::nullopt); });
}

std::shared_ptr<Connection> Node::Connect() {
  auto connection = std::make_shared<Connection>();
  connections_.push_back(connection);
  if (director_ != nullptr) director_->Greet(connection);
  return connection;
}

os::Instant Node::Advance(os::Instant now) {
  now_ = now;
  std::erase_if(connections_, [](const auto& each) { return each.expired(); });
  while (true) {
    const os::Instant next = std::min(groups_.Advance(now), fetches_.Advance(now));
    bool served = false;
    for (const std::weak_ptr<Connection>& each : connections_) served |= ServeNext(each.lock());
    if (!served) return next;
  }
}

bool Node::ServeNext(const std::shared_ptr<Connection>& connection) {
  if (connection == nullptr || connection->is_closed || connection->is_held) return false;
  std::string& input = connection->input;
  const std::size_t size = SizeOfNext(input);
  absl::Status status;
  if (std::cmp_greater(size, cluster_.options.max_request_bytes)) {
    status = Fail(Error::kTooLarge,
                  "a request claims to have %d bytes, and the limit is %d; the client must speak "
                  "Kafka's protocol, without TLS",
                  size, cluster_.options.max_request_bytes);
  } else if (connection->is_waiting || !connection->has_request() ||
             connection->output.size() > kMostUnsentBytes) {
    return false;
  } else {
    connection->is_waiting = true;
    status = Serve(std::string_view(input).substr(kSizeBytes, size), connection);
    if (connection->is_held) {
      connection->is_waiting = false;  // The request stays, and is served anew.
    } else {
      input.erase(0, kSizeBytes + size);
    }
  }
  if (status.ok()) return true;
  connection->is_closed = true;
  cluster_.Tell(Severity::kWarning, Formatted("closed a connection: %s", MessageOf(status)));
  return true;
}

absl::Status Node::Serve(std::string_view bytes, const std::shared_ptr<Connection>& connection) {
  RequestHeader header;
  Decoder start(bytes);
  start(header);
  if (!start.ok()) return MakeError(Error::kInvalidArgument, "a request's header is malformed");
  Exchange exchange = {
      connection, header.correlation_id, {}, {header.version, header.client_id.value_or(""), now_}};
  for (const auto& [api, serve] : Routes()) {
    if (api.key != header.key || header.version < api.oldest || header.version > api.newest) {
      continue;
    }
    exchange.version = api.At(header.version);
    Decoder in(start.rest(), exchange.version);
    in.SkipTags();
    return (this->*serve)(in, exchange);
  }
  if (header.key == ApiVersionsRequest::kApi.key) {
    exchange.Answer(ListVersions(Code::kUnsupportedVersion));  // The client asks again.
    return absl::OkStatus();
  }
  return Fail(
      Error::kUnsupported,
      "the test broker lacks version %d of API %d; the client must keep to what ApiVersions "
      "lists, and use no SASL",
      header.version, header.key);
}

ApiVersionsResponse Node::ListVersions(Code error) {
  ApiVersionsResponse response = {error};
  for (const auto& [api, serve] : Routes()) {
    response.apis.push_back({api.key, api.oldest, api.newest});
  }
  return response;
}

absl::Status Node::ServeVersions(Decoder& in, const Exchange& exchange) {
  RETURN_IF_ERROR(Decode<ApiVersionsRequest>(in).status());
  exchange.Answer(ListVersions(Code::kNone));
  return absl::OkStatus();
}

template <typename Request, auto kService>
absl::Status Node::ServeAs(Decoder& in, const Exchange& exchange) {
  using Response = typename Request::Response;
  ASSIGN_OR_RETURN(const Request request, Decode<Request>(in));
  auto& service = this->*kService;
  if constexpr (requires { service.Handle(request, exchange.arrival, Reply<Response>()); }) {
    const std::optional<Effects> effects = StrikeBefore(request, exchange);
    if (!effects) return absl::OkStatus();
    // The answer may come at any time, so what would come just before it comes now.
    Inflict(effects->after, std::nullopt, exchange);
    service.Handle(request, exchange.arrival,
                   [exchange](Response response) { exchange.Answer(std::move(response)); });
  } else {
    return Strike(request, exchange, [&](const Effects& /*effects*/) {
      return HandleBy(service, request, exchange.arrival);
    });
  }
  return absl::OkStatus();
}

// Clients fetch all the time, so a fault waits for a fetch that has something to lose.
absl::Status Node::ServeFetch(Decoder& in, const Exchange& exchange) {
  ASSIGN_OR_RETURN(FetchRequest asked, Decode<FetchRequest>(in));
  if (director_ != nullptr) director_->Asks(asked);
  const auto answer = [this, exchange](const FetchRequest& request, Fetched fetched) {
    if (fetched.records == 0 || !exchange.is_open()) {
      return exchange.Answer(std::move(fetched.response));
    }
    Strike(request, exchange, [&](const Effects& effects) {
      if (effects.most_records || effects.before.abort_input) {
        fetched = fetches_.Gather(request, effects.most_records.value_or(INT_MAX));
      }
      return std::move(fetched.response);
    }).IgnoreError();  // It has none.
  };
  fetches_.Await(std::move(asked), now_, exchange.connection, answer);
  return absl::OkStatus();
}

// Finds what befalls the request, and does the part that comes before it. None if the request is
// not to be carried out now.
template <typename Request>
std::optional<Effects> Node::StrikeBefore(const Request& request, const Exchange& exchange) {
  const std::shared_ptr<Connection> from = exchange.connection.lock();
  Effects effects;
  if constexpr (kIsSighted<Request>) {
    if (director_ != nullptr) effects = director_->Before(*from, Seen<Request>{request});
  }
  if constexpr (requires { CallOf(request); }) {
    const harness::Call call = CallOf(request);
    const bool is_spared = call == harness::Call::kBeginTransaction &&
                           transactions_.HasBegun(*TransactionalIdOf(request));
    if (director_ == nullptr && !is_spared) effects = faults_.Take(call);
  }
  Inflict(effects.before, TransactionalIdOf(request), exchange);
  const bool is_held = from->is_held && !std::is_same_v<Request, FetchRequest>;
  return exchange.is_open() && !is_held ? std::optional(effects) : std::nullopt;
}

// Carries out and answers a request that need not wait, as far as a fault lets it.
template <typename Request, typename Perform>
absl::Status Node::Strike(const Request& request, const Exchange& exchange,
                          const Perform& perform) {
  using Response = typename Request::Response;
  const std::optional<Effects> effects = StrikeBefore(request, exchange);
  if (!effects) return absl::OkStatus();
  const auto respond = [&]() -> absl::StatusOr<Response> {
    if constexpr (requires { Refusal(request); }) {
      if (effects->refuse) return Refusal(request);
    }
    if constexpr (requires { Rejection(request); }) {
      if (effects->reject) return Rejection(request);
    }
    return perform(*effects);
  };
  ASSIGN_OR_RETURN(Response response, respond());
  if constexpr (kIsSighted<Request>) {
    if (director_ != nullptr) director_->After(Seen<Request>{request, &response});
  }
  Inflict(effects->after, TransactionalIdOf(request), exchange);
  if constexpr (std::is_same_v<Request, ProduceRequest>) {
    if (request.acks == 0) {
      exchange.EndUnanswered(FirstErrorIn(response) != Code::kNone);
      return absl::OkStatus();
    }
  }
  exchange.Answer(std::move(response));
  return absl::OkStatus();
}

bool Node::ExpireMissingMembers() { return groups_.StopWaiting(now_); }

void Node::Inflict(const Upset& upset) { Inflict(upset, std::nullopt, Exchange()); }

void Node::Inflict(const Upset& upset, const NullableString& transactional_id,
                   const Exchange& exchange) {
  Log& log = cluster_.log;
  if (upset.time_out) internal::LogAccess::TimeOutTransactions(log).IgnoreError();
  if (upset.fence) transactions_.Fence(transactional_id);
  if (upset.evict) groups_.EvictAll(now_);
  if (upset.abort_input) {
    const auto filled = harness::FilledPartitions(log);
    if (filled.ok()) harness::AbortCopies(log, *filled).IgnoreError();
  }
  if (upset.disconnect) exchange.Close();
  if (upset.disconnect_all) {
    for (const std::weak_ptr<Connection>& each : connections_) {
      if (const auto connection = each.lock()) connection->is_closed = true;
    }
  }
}

}  // namespace oncelog::broker
