#include "stream/keyed/layout.h"

#include <algorithm>
#include <charconv>
#include <cstddef>

#include "base/status.h"

namespace oncelog::stream {
namespace {

// A record without it is any group's, so that a program can seed state or hand it over.
constexpr std::string_view kGroupHeader = "oncelog.group";
constexpr std::string_view kDueHeader = "oncelog.due";

// None unless `key` is in the scope.
std::optional<Kind> KindIn(std::string_view scope, std::string_view key) {
  if (key.size() <= scope.size() || !std::equal(scope.begin(), scope.end(), key.begin()))
    return std::nullopt;
  for (const Kind kind : {Kind::kValue, Kind::kRequest, Kind::kTimer, Kind::kClock}) {
    if (key[scope.size()] == static_cast<char>(kind)) return kind;
  }
  return std::nullopt;
}

}  // namespace

const Record& EntryEncoder::Encode(std::string_view scope, const Entry& entry, Timestamp now) {
  std::size_t count = 0;
  if (!layout_.group.empty()) headers_[count++] = {kGroupHeader, layout_.group};
  if (entry.due) {
    char* const end =
        std::to_chars(due_.begin(), due_.end(), entry.due->time_since_epoch().count()).ptr;
    headers_[count++] = {kDueHeader, std::string_view(due_.data(), end)};
  }
  const std::string_view key = scope.empty() ? entry.key : key_.assign(scope).append(entry.key);
  record_.key.emplace(key);
  record_.value.reset();
  if (entry.value) record_.value.emplace(*entry.value);
  record_.headers = {headers_.data(), count};
  record_.timestamp.emplace(now);
  return record_;
}

[[gnu::noinline]] void EntryDecoder::Refuse(std::string_view key, Reason reason,
                                            std::string_view detail) {
  refused_.Put(PackedEntry({key, static_cast<char>(reason) + std::string(detail)}));
}

[[gnu::flatten]] std::optional<Entry> EntryDecoder::Decode(const StoredRecord& record) {
  const std::string_view key = record.key.value_or("");
  if (refuses_any()) refused_.Remove(key);
  if (!KindIn(scope_, key)) {
    for (const std::string& scope : layout_.other_scopes) {
      const std::optional<Kind> kind = KindIn(scope, key);
      if (record.value && kind && kind != Kind::kClock) Refuse(key, kOtherScope, scope);
    }
    return std::nullopt;
  }
  Entry entry = {key.substr(scope_.size()), record.value};
  for (const Header& header : record.headers) {
    const std::string_view text = header.value.value_or("");
    if (header.name == kGroupHeader && text != layout_.group) Refuse(key, kOtherGroup, text);
    if (header.name != kDueHeader || !entry.value) continue;
    entry.due = ParseTime(text);
    if (!entry.due) Refuse(key, kBadDue, text);
  }
  if (entry.kind() == Kind::kTimer && entry.value && !entry.due) Refuse(key, kBadDue, "");
  return entry;
}

absl::Status EntryDecoder::Verdict() const {
  if (!refuses_any()) return absl::OkStatus();
  const Entry first = *refused_.entries().front();
  const std::string topic = Quoted(layout_.topic);
  const std::string_view detail = first.value->substr(1);
  switch (first.value->front()) {
    case kOtherGroup:
      return Fail(Error::kInvalidState,
                  "the state topic %s holds state that group %s wrote, such as %s, which group %s "
                  "would mix with its own; give each group its own state_topic",
                  topic, Quoted(detail), Quoted(first.key), Quoted(layout_.group));
    case kOtherScope:
      return Fail(Error::kInvalidState,
                  "the state topic %s holds state that was written %s share_state, such as %s; set "
                  "that option back, or see \"Sharing state that exists\" in docs/state.md",
                  topic, detail == kSharedScope ? "with" : "without", Quoted(first.key));
    default:
      return Fail(Error::kInvalidState,
                  "the key %s of the state topic %s lacks a number of milliseconds in its header "
                  "'%s'; write it again, or a tombstone",
                  Quoted(first.key), topic, std::string(kDueHeader));
  }
}

}  // namespace oncelog::stream
