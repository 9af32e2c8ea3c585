#include "state/lineage.h"

#include <algorithm>

#include "format/fields.h"

namespace oncelog::state {
namespace {

// Each opening writes the lineage anew, and each checkpoint holds it, so its size is bounded.
// Partitions that are seldom written leave their share to the others.
void ForgetOldAmong(std::map<StreamId, Spans>& partitions) {
  constexpr std::size_t kInAll = 4096;
  constexpr std::size_t kFewest = 4;
  const std::size_t busy = std::ranges::count_if(
      partitions, [](const auto& entry) { return entry.second.size() > kFewest; });
  if (busy == 0) return;
  const std::size_t kept = std::clamp<std::size_t>(kInAll / busy, kFewest, 256);
  for (auto& [stream, spans] : partitions) ForgetOld(spans, kept);
}

}  // namespace

bool IsSound(const Spans& spans) {
  return !spans.empty() && spans.front().end >= 0 && std::ranges::is_sorted(spans, {}, &Span::end);
}

void DropEmptyLatest(Spans& spans) {
  if (spans.size() > 1 && spans.back().end == spans.end()[-2].end) spans.pop_back();
}

void ForgetOld(Spans& spans, std::size_t newest) {
  if (spans.size() <= newest + 2) return;
  const auto last_forgotten = spans.end() - static_cast<std::ptrdiff_t>(newest) - 1;
  *last_forgotten = {kForgottenOpenings, last_forgotten->end};
  spans.erase(spans.begin() + 1, last_forgotten);
}

Lineage Lineage::Parse(std::string_view bytes) {
  Lineage lineage;
  const auto is_sound = [](const auto& entry) { return IsSound(entry.second); };
  const bool whole =
      format::Decode(bytes, lineage) && std::ranges::all_of(lineage.earlier_, is_sound);
  return whole ? lineage : Lineage();
}

Spans Lineage::SpansOf(const Partition& partition, std::uint64_t log_id) const {
  const auto found = earlier_.find(partition.stream);
  Spans spans = found != earlier_.end() ? found->second : Spans();
  spans.push_back({IsOneOpening(latest_) ? latest_ : UnmarkedOpenings(log_id), partition.end});
  // Salvage may have lost the partition's last records, and kept a lineage that knows them.
  for (Span& span : spans) span.end = std::min(span.end, partition.end);
  return spans;
}

Lineage Lineage::ContinuedBy(std::uint64_t random, std::uint64_t log_id, const Topics& topics,
                             const Transactions& transactions) const {
  Lineage next;
  next.latest_ = random | 1;
  for (const auto& [name, topic] : topics.all()) {
    for (const Partition& partition : topic.partitions) {
      DropEmptyLatest(next.earlier_[partition.stream] = SpansOf(partition, log_id));
    }
  }
  ForgetOldAmong(next.earlier_);
  for (const auto& [id, transaction] : transactions.open()) {
    for (const auto& [stream, first] : transaction.first_offsets) {
      Span& last = next.earlier_[stream].back();
      last.open = std::min(last.open.value_or(first), first);
      if (transaction.prepared) last.prepared = std::min(last.prepared.value_or(first), first);
    }
  }
  return next;
}

}  // namespace oncelog::state
