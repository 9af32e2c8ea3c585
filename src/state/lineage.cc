#include "state/lineage.h"

#include <algorithm>
#include <utility>

#include "format/fields.h"

namespace oncelog::state {
namespace {

// Each opening writes the lineage anew, and each checkpoint holds it, so its size is bounded.
std::size_t SpansKeptAmong(std::size_t partitions) {
  constexpr std::size_t kInAll = 4096;
  return std::clamp<std::size_t>(kInAll / std::max<std::size_t>(partitions, 1), 4, 256);
}

}  // namespace

bool IsSound(const Spans& spans) {
  return !spans.empty() && spans.front().end >= 0 && std::ranges::is_sorted(spans, {}, &Span::end);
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
      Spans spans = SpansOf(partition, log_id);
      if (spans.size() > 1 && spans.back().end == spans.end()[-2].end) spans.pop_back();
      ForgetOld(spans, SpansKeptAmong(topics.partition_count()));
      next.earlier_[partition.stream] = std::move(spans);
    }
  }
  for (const auto& [id, transaction] : transactions.open()) {
    for (const auto& [stream, first] : transaction.first_offsets) {
      Span::Left& left = next.earlier_[stream].back().left;
      left = std::max(left, transaction.prepared ? Span::Left::kPrepared : Span::Left::kOpen);
    }
  }
  return next;
}

}  // namespace oncelog::state
