#include "base/properties_names.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/status.h"

namespace oncelog {
namespace {

// Of two equally likely spellings the earlier is suggested, so those with an effect come first.
constexpr const char* kPropertyNames = R"(
acks auto.offset.reset batch.size bootstrap.servers compression.type default.api.timeout.ms
enable.auto.commit enable.idempotence group.id group.instance.id isolation.level linger.ms
max.block.ms max.in.flight.requests.per.connection max.poll.interval.ms max.poll.records
oncelog.bookmark.topic replication.factor retries transaction.timeout.ms transactional.id

allow.auto.create.topics auto.commit.interval.ms auto.include.jmx.reporter buffer.memory check.crcs
bootstrap.controllers internal.leave.group.on.close share.acknowledgement.mode
internal.throw.on.fetch.stable.offset.unsupported
client.dns.lookup client.id client.rack compression.gzip.level compression.lz4.level
compression.zstd.level config.providers connections.max.idle.ms delivery.timeout.ms
enable.metrics.push exclude.internal.topics fetch.max.bytes fetch.max.wait.ms fetch.min.bytes
group.protocol group.remote.assignor heartbeat.interval.ms interceptor.classes key.deserializer
key.serializer max.partition.fetch.bytes max.request.size metadata.max.age.ms metadata.max.idle.ms
metadata.recovery.rebootstrap.trigger.ms metadata.recovery.strategy metric.reporters
metrics.num.samples metrics.recording.level metrics.sample.window.ms partition.assignment.strategy
partitioner.adaptive.partitioning.enable partitioner.availability.timeout.ms partitioner.class
partitioner.ignore.keys receive.buffer.bytes reconnect.backoff.max.ms reconnect.backoff.ms
request.timeout.ms retry.backoff.max.ms retry.backoff.ms security.protocol security.providers
send.buffer.bytes session.timeout.ms socket.connection.setup.timeout.max.ms
socket.connection.setup.timeout.ms transaction.two.phase.commit.enable value.deserializer
value.serializer

api.version.fallback.ms api.version.request api.version.request.timeout.ms batch.num.messages
broker.address.family broker.address.ttl broker.version.fallback compression.codec compression.level
coordinator.query.interval.ms debug delivery.report.only.error enable.auto.offset.store
enable.gapless.guarantee enable.partition.eof enable.random.seed enable.sasl.oauthbearer.unsecure.jwt
enable.ssl.certificate.verification fetch.error.backoff.ms fetch.message.max.bytes
fetch.queue.backoff.ms fetch.wait.max.ms group.protocol.type internal.termination.signal
log.connection.close log.queue log.thread.name log_level max.in.flight message.copy.max.bytes
message.max.bytes message.send.max.retries message.timeout.ms metadata.broker.list partitioner
plugin.library.paths queue.buffering.backpressure.threshold queue.buffering.max.kbytes
queue.buffering.max.messages queue.buffering.max.ms queued.max.messages.kbytes queued.min.messages
receive.message.max.bytes request.required.acks socket.keepalive.enable socket.max.fails
socket.nagle.disable socket.receive.buffer.bytes socket.send.buffer.bytes socket.timeout.ms
statistics.interval.ms sticky.partitioning.linger.ms topic.blacklist
topic.metadata.propagation.max.ms topic.metadata.refresh.fast.interval.ms
topic.metadata.refresh.interval.ms topic.metadata.refresh.sparse
auto.commit.enable builtin.features consume.callback.max.messages enabled_events
offset.store.method offset.store.path offset.store.sync.interval.ms produce.offset.report
queuing.strategy reconnect.backoff.jitter.ms socket.blocking.max.ms topic.metadata.refresh.fast.cnt

auto.register.schemas context.name.strategy derive.type deserializer.encoding
http.connect.timeout.ms http.read.timeout.ms id.compatibility.strict key.subject.name.strategy
max.retries max.schemas.per.subject normalize.schemas propagate.schema.tags proxy.host proxy.port
retries.max.wait.ms retries.wait.ms serializer.encoding skip.known.types type.property
value.subject.name.strategy

sasl.jaas.config sasl.mechanism sasl.mechanisms sasl.password sasl.username ssl.ca.location
ssl.ca.pem ssl.certificate.location ssl.certificate.pem ssl.crl.location
ssl.endpoint.identification.algorithm ssl.key.location ssl.key.password ssl.key.pem
ssl.keystore.certificate.chain ssl.keystore.key ssl.keystore.location ssl.keystore.password
ssl.keystore.type ssl.truststore.certificates ssl.truststore.location ssl.truststore.password
ssl.truststore.type
)";

// Families that grow with each release, and those of the serializers, schema registries and other
// plug-ins that share a client's file.
constexpr const char* kPropertyFamilies = R"(
ssl. sasl. https. config.providers.

apicurio.registry. avro. basic.auth. bearer.auth. json. key.deserializer. key.schema.
key.serializer. latest. protobuf. reference. rule. schema. specific. spring.deserializer.
spring.json. use.latest. use.schema. value.deserializer. value.schema. value.serializer. wrapper.for.
)";

std::vector<std::string_view> WordsOf(const char* list) {
  std::vector<std::string_view> words;
  for (const auto word : absl::StrSplit(list, absl::ByAnyChar(" \n"), absl::SkipEmpty())) {
    words.emplace_back(word.data(), word.size());
  }
  return words;
}

// Edits that turn `typed` into `known`. Letter case, and "_" or "-" for ".", cost nothing.
std::size_t SpellingDistance(std::string_view typed, std::string_view known) {
  const auto fold = [](char c) { return c == '_' || c == '-' ? '.' : absl::ascii_tolower(c); };
  std::vector<std::size_t> row(known.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : typed) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (fold(c) == fold(known[i - 1]) ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

absl::Status CheckPropertyName(std::string_view name) {
  const bool in_family =
      std::ranges::any_of(WordsOf(kPropertyFamilies),
                          [&](std::string_view family) { return name.starts_with(family); });
  constexpr std::size_t kLongestName = 100;
  std::size_t least = in_family ? 3 : 2 + name.size() / 4;
  std::string_view likely;
  for (const std::string_view known : WordsOf(kPropertyNames)) {
    if (known == name) return absl::OkStatus();
    const std::size_t distance = name.size() > kLongestName ? least : SpellingDistance(name, known);
    if (distance < least) {
      least = distance;
      likely = known;
    }
  }
  if (!likely.empty()) {
    return Fail(Error::kInvalidArgument, "Kafka has no property %s; did you mean '%s'?",
                Quoted(name), likely);
  }
  if (in_family) return absl::OkStatus();
  if (name.find('.') == std::string_view::npos || name.size() > kLongestName) {
    return Fail(Error::kInvalidArgument,
                "Kafka has no property like the one whose name has %d bytes, which is not shown as "
                "it may be part of a secret; remove it, or end the line before it in a backslash",
                name.size());
  }
  return Fail(Error::kInvalidArgument, "Kafka has no property %s; remove it", Quoted(name));
}

}  // namespace oncelog
