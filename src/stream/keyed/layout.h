// How entries lie in a state topic: each under its scope and key, with its group and due time in
// headers. docs/format.md has the table. No I/O.
#ifndef ONCELOG_STREAM_KEYED_LAYOUT_H_
#define ONCELOG_STREAM_KEYED_LAYOUT_H_

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "oncelog/record.h"
#include "stream/keyed/table.h"

namespace oncelog::stream {

// A scope tells apart the states in one partition of the topic. It is an input's name, this, or
// for an Inbox empty.
inline constexpr std::string_view kSharedScope = "*";

struct Layout {
  std::string topic = {};
  std::string group = {};  // Empty for an Inbox.
  // The scopes that the app would use with share_state the other way round. It refuses state there,
  // which it would otherwise pass over in silence.
  std::vector<std::string> other_scopes = {};
};

class EntryEncoder {
 public:
  // `layout` must outlive it.
  explicit EntryEncoder(const Layout& layout) : layout_(layout) {}

  // It lasts until the next call, and as long as the entry's bytes.
  const Record& Encode(std::string_view scope, const Entry& entry, Timestamp now);

 private:
  const Layout& layout_;
  std::string key_;
  std::array<char, 20> due_ = {};
  std::array<Header, 2> headers_ = {};
  Record record_;
};

// Decodes one partition's records, in order, and remembers the keys whose newest record must be
// refused. Older records do not count, or else the verdict would depend on compaction.
class EntryDecoder {
 public:
  // Both must outlive it.
  EntryDecoder(const Layout& layout, std::string_view scope) : layout_(layout), scope_(scope) {}

  // None for a record of another scope.
  std::optional<Entry> Decode(const StoredRecord& record);

  // Errors: kInvalidState for a key that another group wrote, that is in one of the other scopes,
  // or whose due time is no number.
  absl::Status Verdict() const;
  bool refuses_any() const { return !refused_.empty(); }

 private:
  // The first byte of a value in `refused_`.
  enum Reason : char { kOtherGroup = 'g', kOtherScope = 's', kBadDue = 'd' };
  void Refuse(std::string_view key, Reason reason, std::string_view detail);

  const Layout& layout_;
  const std::string_view scope_;
  Table refused_;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_KEYED_LAYOUT_H_
