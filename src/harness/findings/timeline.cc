#include "harness/findings/timeline.h"

#include <cstddef>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/ids.h"
#include "base/status.h"
#include "harness/names.h"

namespace oncelog::harness {
namespace {

// How many records, or partitions, one line names.
constexpr std::size_t kNamed = 3;

std::string Spelled(std::string_view topic, int partition) {
  return absl::StrCat(std::string(topic), "/", partition);
}

std::string Briefly(std::optional<std::string_view> bytes) {
  constexpr std::size_t kBytes = 20;
  if (!bytes) return "null";
  return Quoted(bytes->substr(0, kBytes)) + (bytes->size() > kBytes ? "..." : "");
}

}  // namespace

std::string Describe(std::optional<Fault> fault) {
  return fault ? absl::StrCat(NameOf(*fault).name, ": ", NameOf(*fault).story) : "";
}

std::string Describe(const Offsets& offsets) {
  std::string text;
  std::size_t count = 0;
  for (const auto& [partition, offset] : offsets) {
    if (count++ == kNamed) return text + ", ...";
    absl::StrAppend(&text, text.empty() ? "" : ", ", Spelled(partition.topic, partition.partition),
                    " at ", offset);
  }
  return text.empty() ? "none" : text;
}

std::string Describe(const engine::Request& request) {
  using Kind = engine::Request::Kind;
  const std::string transaction =
      request.transaction ? absl::StrCat("transaction ", NumberOf(*request.transaction)) : "";
  const std::string where = request.transaction ? " in " + transaction : "";
  switch (request.kind) {
    case Kind::kAppend:
      return absl::StrCat("append ", request.records, request.records == 1 ? " record" : " records",
                          " to ", Spelled(request.name, request.partition), where);
    case Kind::kCommitOffsets:
      return absl::StrCat(request.transaction ? "put" : "commit", " the offsets of ",
                          Quoted(request.name), where, ": ", Describe(*request.offsets));
    case Kind::kInit:
      return "take the transactional id " + Quoted(request.name);
    case Kind::kBegin:
      return "begin";
    case Kind::kPrepare:
      return "prepare " + transaction;
    case Kind::kCommit:
      return "commit " + transaction;
    case Kind::kAbort:
      return "abort " + transaction;
    case Kind::kPoll:
      break;
  }
  return request.poll != nullptr ? "poll" : "read " + Spelled(request.name, request.partition);
}

std::string Describe(const Records& polled) {
  if (polled.empty()) return ": nothing";
  std::string text;
  StoredRecord last;
  std::size_t count = 0;
  for (const StoredRecord& record : polled) {
    const bool is_abridged = ++count > kNamed && polled.size() > kNamed + 2;
    if (is_abridged && count < polled.size()) continue;
    if (is_abridged) absl::StrAppend(&text, ", ", count - kNamed - 1, " more");
    text += count == 1 ? ": " : ", ";
    if (count == 1 || record.topic != last.topic || record.partition != last.partition) {
      text += Spelled(record.topic, record.partition);
    }
    absl::StrAppend(&text, "@", record.offset, " ", record.key ? Briefly(record.key) + "=" : "",
                    Briefly(record.value));
    last = record;
  }
  return text;
}

std::string Describe(const Event::Stored& stored) {
  if (stored.end == stored.first) return ": stored before";
  if (stored.end == stored.first + 1) return absl::StrCat(": offset ", stored.first);
  return absl::StrCat(": offsets ", stored.first, " to ", stored.end - 1);
}

std::string Describe(const char* call, const engine::Detail& detail) {
  std::string text = call;
  if (!detail.bookmark.empty()) {
    absl::StrAppend(&text, " ", Quoted(detail.bookmark), ": ",
                    detail.value ? Quoted(*detail.value) : "none");
  }
  if (!detail.group.empty()) text += " of " + Quoted(detail.group);
  for (const TopicPartition& each : detail.partitions.subspan(0, kNamed)) {
    text += " " + Spelled(each.topic, each.partition);
  }
  if (detail.partitions.size() > kNamed) text += " ...";
  if (detail.offset) absl::StrAppend(&text, ": offset ", *detail.offset);
  if (detail.offsets != nullptr) text += ": " + Describe(*detail.offsets);
  if (const Watermarks* marks = detail.watermarks) {
    absl::StrAppend(&text, ": start ", marks->start, ", last stable ", marks->last_stable, ", end ",
                    marks->end);
  }
  return text;
}

std::string DescribeEnd(const absl::Status& status) {
  if (status.ok()) return "finishes";
  if (ErrorOf(status) == Error::kClosed) return "is dead";
  return "ends: " + Quoted(MessageOf(status));
}

}  // namespace oncelog::harness
