#include "base/checks.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/formatted.h"
#include "base/status.h"
#include "oncelog/limits.h"

namespace oncelog {

absl::Status CheckLimit(std::size_t amount, std::size_t limit, std::string_view what,
                        std::string_view cure) {
  if (amount <= limit) return absl::OkStatus();
  return Fail(Error::kTooLarge, "%d %s is past the limit of %d; %s", amount, what, limit, cure);
}

absl::Status CheckName(std::string_view name, std::string_view kind) {
  if (name.empty()) return Fail(Error::kInvalidArgument, "the %s is empty; give it a name", kind);
  if (name.size() <= limits::kNameBytes) return absl::OkStatus();
  return CheckLimit(name.size(), limits::kNameBytes, Formatted("bytes in a %s", kind),
                    "choose a shorter one");
}

absl::Status CheckOffset(Offset offset) {
  if (offset >= 0) return absl::OkStatus();
  return Fail(Error::kInvalidArgument, "offset %d is negative; offsets start at 0", offset);
}

absl::Status CheckPositive(Duration time, std::string_view what) {
  if (time > Duration::zero()) return absl::OkStatus();
  return Fail(Error::kInvalidArgument, "%s cannot be %d ms; make it positive", what, time.count());
}

absl::Status CheckTransactable(const ConsumerOptions& options) {
  if (!options.auto_commit) return absl::OkStatus();
  return MakeError(Error::kInvalidState,
                   "this consumer would commit its offsets even if the transaction aborted; turn "
                   "auto_commit off");
}

absl::Status CheckTopicName(std::string_view name) {
  RETURN_IF_ERROR(CheckLimit(name.size(), limits::kTopicNameBytes, "bytes in a topic's name",
                             "choose a shorter one"));
  const auto legal = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
  };
  if (name.empty() || name == "." || name == ".." ||
      !std::all_of(name.begin(), name.end(), legal)) {
    return Fail(Error::kInvalidArgument,
                "%s is no topic name; use letters, digits, '.', '_' and '-', and neither '.' nor "
                "'..' alone",
                Quoted(name));
  }
  return absl::OkStatus();
}

absl::Status CheckTopicOptions(const TopicOptions& options) {
  if (options.partitions < 1) {
    return Fail(Error::kInvalidArgument, "a topic cannot have %d partitions; give it at least 1",
                options.partitions);
  }
  if (options.retention.value_or(Duration(0)) < Duration(0) ||
      options.retention_bytes.value_or(0) < 0 || options.tombstone_retention < Duration(0)) {
    return MakeError(Error::kInvalidArgument,
                     "retention cannot be negative; leave it unset to keep records for ever");
  }
  return CheckLimit(options.partitions, limits::kPartitionsPerTopic, "partitions in a topic",
                    "use fewer");
}

absl::Status CheckReadOptions(Isolation isolation, int max_records) {
  if (isolation < Isolation::kReadCommitted || isolation > Isolation::kCommitOrder) {
    return Fail(Error::kInvalidArgument, "%d is no Isolation; use one of its three values",
                static_cast<int>(isolation));
  }
  if (max_records > 0) return absl::OkStatus();
  return Fail(Error::kInvalidArgument, "a read cannot be limited to %d records; allow at least 1",
              max_records);
}

absl::Status CheckProducerOptions(const ProducerOptions& options) {
  if (!options.transactional_id.empty()) {
    RETURN_IF_ERROR(CheckName(options.transactional_id, "transactional id"));
    RETURN_IF_ERROR(CheckPositive(options.transaction_timeout, "transaction_timeout"));
    if (!options.idempotent) {
      return MakeError(Error::kInvalidArgument, "transactions need idempotence; leave it on");
    }
  }
  if (options.linger < Duration::zero() || options.call_timeout < Duration::zero() ||
      options.batch_bytes < 0 || options.retries < 0) {
    return MakeError(
        Error::kInvalidArgument,
        "linger, call_timeout, batch_bytes and retries cannot be negative; use 0 or more");
  }
  return absl::OkStatus();
}

absl::Status CheckConsumerOptions(const ConsumerOptions& options) {
  RETURN_IF_ERROR(CheckReadOptions(options.isolation, options.max_poll_records));
  RETURN_IF_ERROR(CheckPositive(options.max_poll_interval, "max_poll_interval"));
  if (!options.group.empty()) {
    RETURN_IF_ERROR(CheckName(options.group, "group's name"));
  } else if (options.auto_commit || !options.instance_id.empty()) {
    return MakeError(Error::kInvalidArgument, "auto_commit and instance_id need a group; set one");
  }
  return absl::OkStatus();
}

}  // namespace oncelog
