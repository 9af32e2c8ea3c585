#include "stream/keyed/mark.h"

#include "format/hash.h"
#include "oncelog/internal/wire.h"

namespace oncelog::stream {
namespace {

// Of the stamp and of all else in the database. A store of another version is rebuilt.
constexpr std::uint64_t kStoreVersion = 1;

}  // namespace

std::uint64_t LandmarkHash(const Record& record) {
  const auto time = static_cast<std::uint64_t>(record.timestamp->time_since_epoch().count());
  return format::Hash(record.value.value_or(""), format::Hash(record.key.value_or(""), time));
}

bool CanReadOn(const Mark& mark, std::string_view identity, const Watermarks& marks,
               std::optional<Timestamp> tombstones_kept_since) {
  if (mark.identity != identity || mark.start != marks.start) return false;
  // After its own commit a state is past the marker, which Kafka may have yet to write.
  if (mark.next > marks.end + 1 || (mark.landmark && mark.landmark->offset >= marks.end)) {
    return false;
  }
  const bool may_lack_tombstones = tombstones_kept_since && mark.time <= *tombstones_kept_since;
  return marks.tombstone_horizon <= mark.next && !(may_lack_tombstones && marks.end > mark.next);
}

std::string Serialize(const Stamp& stamp) {
  std::string bytes;
  internal::WireWriter out(bytes);
  out.Number(kStoreVersion);
  const Mark& mark = stamp.mark;
  for (const std::string* text : {&stamp.owner, &mark.identity, &stamp.history}) {
    out.Number(text->size());
    out.Bytes(*text);
  }
  for (const Offset offset : {mark.start, mark.next, stamp.history_at}) out.Number(offset);
  out.Number(mark.time.time_since_epoch().count());
  if (mark.landmark) {
    out.Number(mark.landmark->offset);
    out.Word(mark.landmark->hash);
  }
  return bytes;
}

std::optional<Stamp> ParseStamp(std::string_view bytes) {
  internal::WireReader in(bytes);
  if (in.Number() != kStoreVersion) return std::nullopt;
  Stamp stamp;
  Mark& mark = stamp.mark;
  for (std::string* text : {&stamp.owner, &mark.identity, &stamp.history}) {
    *text = in.Bytes(in.Number());
  }
  for (Offset* offset : {&mark.start, &mark.next, &stamp.history_at}) *offset = in.Number<Offset>();
  mark.time = Timestamp(Duration(in.Number<Duration::rep>()));
  if (!in.rest().empty()) mark.landmark = {in.Number<Offset>(), in.Word()};
  return in.done() ? std::optional(stamp) : std::nullopt;
}

}  // namespace oncelog::stream
