// ProducerOptions::From() and ConsumerOptions::From().
#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/formatted.h"
#include "base/properties_names.h"
#include "base/status.h"
#include "oncelog/consumer.h"
#include "oncelog/producer.h"

namespace oncelog {
namespace {

// Reads typed values, each nothing if it is absent or bad, and keeps the first error.
class PropertyReader {
 public:
  // The Java client's name, then librdkafka's if it has another.
  using Names = std::initializer_list<const char*>;

  explicit PropertyReader(const Properties& properties) : properties_(properties) {
    for (const auto& [name, value] : properties) status_.Update(CheckPropertyName(name));
  }

  const absl::Status& status() const { return status_; }

  std::optional<std::string> Text(Names names) {
    if (!Find(names)) return std::nullopt;
    if (value_.empty()) return Refuse("a name that is not empty");
    return value_;
  }

  std::optional<int> Number(Names names, int least) {
    if (!Find(names)) return std::nullopt;
    if (int number = 0; absl::SimpleAtoi(value_, &number) && number >= least) return number;
    return Refuse(
        Formatted("a whole number from %d to %d", least, std::numeric_limits<int>::max()));
  }

  std::optional<Duration> Milliseconds(Names names, int least) {
    const std::optional<int> number = Number(names, least);
    return number ? std::optional(Duration(*number)) : std::nullopt;
  }

  // Java takes a 64-bit number for such a time, and librdkafka a fraction, which is rounded up.
  std::optional<Duration> AnyTime(Names names) {
    if (!Find(names)) return std::nullopt;
    if (Duration::rep whole = 0; absl::SimpleAtoi(value_, &whole) && whole >= 0) {
      return Duration(whole);
    }
    if (double ms = 0;
        absl::SimpleAtod(value_, &ms) && ms >= 0 && ms <= std::numeric_limits<int>::max()) {
      return Duration(static_cast<Duration::rep>(std::ceil(ms)));
    }
    return Refuse(Formatted("milliseconds, from 0 to %d", Duration::max().count()));
  }

  template <typename T>
  std::optional<T> Choice(Names names, std::initializer_list<std::pair<const char*, T>> choices) {
    if (!Find(names)) return std::nullopt;
    std::string words;
    for (const auto& [word, choice] : choices) {
      if (absl::AsciiStrToLower(value_) == word) return choice;
      words += Formatted("%s%s", words.empty() ? "one of " : ", ", word);
    }
    return Refuse(words);
  }

  std::optional<bool> Flag(Names names) {
    return Choice<bool>(
        names,
        {{"true", true}, {"false", false}, {"1", true}, {"0", false}, {"t", true}, {"f", false}});
  }

 private:
  bool Find(Names names) {
    return std::ranges::any_of(names, [this](const char* name) {
      const auto found = properties_.find(name);
      if (found == properties_.end()) return false;
      name_ = name;
      value_ = std::string(absl::StripAsciiWhitespace(found->second));
      return true;
    });
  }

  // Only the first word is shown: a stray backslash in a file joins the next line, which may hold
  // a secret, to the value.
  std::nullopt_t Refuse(std::string_view wanted) {
    const std::size_t end = value_.find_first_of("=: \t\r\n");
    const std::string shown = end == std::string::npos ? value_ : value_.substr(0, end) + "...";
    status_.Update(
        Fail(Error::kInvalidArgument, "'%s' cannot be %s; give %s", name_, Quoted(shown), wanted));
    return std::nullopt;
  }

  const Properties& properties_;
  std::string name_;
  std::string value_;
  absl::Status status_;
};

template <typename T>
void SetIfGiven(T& option, std::optional<T> given) {
  if (given) option = *std::move(given);
}

// As in the Java client: idempotence gives way to a setting that rules it out, unless it was asked
// for or transactions need it.
absl::Status ReadIdempotence(PropertyReader& read, ProducerOptions& options) {
  const std::optional<bool> asked = read.Flag({"enable.idempotence"});
  const std::optional<bool> all_acks = read.Choice<bool>(
      {"acks", "request.required.acks"}, {{"all", true}, {"-1", true}, {"0", false}, {"1", false}});
  const std::optional<int> in_flight =
      read.Number({"max.in.flight.requests.per.connection", "max.in.flight"}, 1);
  RETURN_IF_ERROR(read.status());

  const char* missing = nullptr;
  if (options.retries == 0) missing = "'retries' above 0";
  if (all_acks == false) missing = "'acks' set to all";
  if (asked == false) missing = "'enable.idempotence' set to true";
  options.idempotent = missing == nullptr;
  if (options.idempotent && in_flight > 5) {
    missing = "'max.in.flight.requests.per.connection' of 5 or less";
  }
  const bool transactional = !options.transactional_id.empty();
  if (missing == nullptr || !(transactional || asked.value_or(options.idempotent))) {
    return absl::OkStatus();
  }
  return Fail(Error::kInvalidArgument, "'%s' needs %s; change one of them",
              transactional ? "transactional.id" : "enable.idempotence", missing);
}

}  // namespace

absl::StatusOr<ProducerOptions> ProducerOptions::From(const Properties& properties) {
  PropertyReader read(properties);
  ProducerOptions options;
  SetIfGiven(options.transactional_id, read.Text({"transactional.id"}));
  SetIfGiven(options.transaction_timeout, read.Milliseconds({"transaction.timeout.ms"}, 1));
  SetIfGiven(options.call_timeout, read.AnyTime({"max.block.ms"}));
  SetIfGiven(options.linger, read.AnyTime({"linger.ms", "queue.buffering.max.ms"}));
  SetIfGiven(options.retries, read.Number({"retries", "message.send.max.retries"}, 0));
  SetIfGiven(options.batch_bytes, read.Number({"batch.size"}, 0));
  options.batch_bytes = std::max(options.batch_bytes, 1);  // Kafka's 0 means no batching.
  // A Log lacks the last two codecs. On Kafka, Connect() sees to them.
  SetIfGiven(options.compression,
             read.Choice<std::optional<Compression>>({"compression.type", "compression.codec"},
                                                     {{"none", Compression::kNone},
                                                      {"lz4", Compression::kLz4},
                                                      {"zstd", Compression::kZstd},
                                                      {"inherit", std::nullopt},
                                                      {"gzip", std::nullopt},
                                                      {"snappy", std::nullopt}}));
  RETURN_IF_ERROR(ReadIdempotence(read, options));
  return options;
}

absl::StatusOr<ConsumerOptions> ConsumerOptions::From(const Properties& properties) {
  PropertyReader read(properties);
  ConsumerOptions options;
  SetIfGiven(options.group, read.Text({"group.id"}));
  SetIfGiven(options.instance_id, read.Text({"group.instance.id"}));
  SetIfGiven(options.auto_commit, read.Flag({"enable.auto.commit"}));
  SetIfGiven(options.max_poll_records, read.Number({"max.poll.records"}, 1));
  SetIfGiven(options.max_poll_interval, read.Milliseconds({"max.poll.interval.ms"}, 1));
  SetIfGiven(options.isolation,
             read.Choice<Isolation>({"isolation.level"},
                                    {{"read_committed", Isolation::kReadCommitted},
                                     {"read_uncommitted", Isolation::kReadUncommitted}}));
  SetIfGiven(options.reset,
             read.Choice<OffsetReset>({"auto.offset.reset"}, {{"earliest", OffsetReset::kEarliest},
                                                              {"latest", OffsetReset::kLatest},
                                                              {"none", OffsetReset::kFail},
                                                              {"smallest", OffsetReset::kEarliest},
                                                              {"beginning", OffsetReset::kEarliest},
                                                              {"largest", OffsetReset::kLatest},
                                                              {"end", OffsetReset::kLatest},
                                                              {"error", OffsetReset::kFail}}));
  RETURN_IF_ERROR(read.status());
  if (options.auto_commit && options.group.empty()) {
    return Fail(Error::kInvalidArgument,
                "'enable.auto.commit' needs a 'group.id' to commit for; change one of them");
  }
  return options;
}

}  // namespace oncelog
