#include "storage/cleaning/choice.h"

#include <algorithm>

#include "base/status.h"

namespace oncelog::storage {
namespace {

// The bytes of the run's part before `offset`, as if they were spread evenly.
std::uint64_t BytesBefore(const format::Run& run, Offset offset) {
  const auto part =
      static_cast<std::uint64_t>(std::clamp<Offset>(offset - run.first, 0, run.offsets));
  return (part * run.bytes + run.offsets - 1) / run.offsets;
}

void WeighStream(absl::Span<const format::Run> runs, const StreamPlan* stream, Weight& weight) {
  for (const format::Run& run : runs) {
    const std::uint64_t dead = stream == nullptr ? run.bytes : BytesBefore(run, stream->floor);
    weight.dead += dead;
    weight.live += run.bytes - dead;
    if (stream == nullptr || !stream->compact) continue;
    const std::uint64_t compacted = std::max(dead, BytesBefore(run, stream->compacted_to));
    weight.compacted += compacted - dead;
    weight.uncompacted += std::max(compacted, BytesBefore(run, stream->stable)) - compacted;
  }
  const Offset end = runs.back().end_offset();
  weight.empty &= stream == nullptr || end <= stream->floor;
  for (const Offset bound : {stream ? stream->floor : -1, stream ? stream->stable : -1}) {
    const Offset within = bound < 0 ? bound : std::min(std::max(bound, runs.front().first), end);
    weight.signature = (weight.signature + static_cast<std::uint64_t>(within)) * 0x9e3779b97f4a7c15;
  }
}

void SplitMerge(absl::Span<const Candidate> all, std::size_t begin, std::size_t end,
                std::size_t fewest, std::vector<Merge>& merges) {
  std::uint64_t total = 0;
  std::size_t largest = end;
  bool any_wanted = false;
  for (std::size_t at = begin; at < end; ++at) {
    total += all[at].live;
    any_wanted |= all[at].wanted;
    if (!all[at].wanted && (largest == end || all[at].live > all[largest].live)) largest = at;
  }
  if (!any_wanted && end - begin < fewest) return;
  if (largest == end || 2 * all[largest].live <= total) return merges.push_back({begin, end - 1});
  SplitMerge(all, begin, largest, fewest, merges);
  SplitMerge(all, largest + 1, end, fewest, merges);
}

}  // namespace

absl::StatusOr<Weight> Weigh(const View& view, std::size_t ordinal, const CleanPlan& plan) {
  Weight weight;
  std::uint64_t aborted = 0;
  std::vector<format::Undecided> undecided;
  RETURN_IF_ERROR(view.segment(ordinal).WithIndex([&](const format::Index& index) {
    for (const StreamId id : index.streams()) WeighStream(index.RunsOf(id), plan.Find(id), weight);
    aborted = index.aborted_bytes();
    undecided = index.undecided();
  }));
  for (const format::Undecided& part : undecided) {
    ASSIGN_OR_RETURN(const bool is_aborted, view.IsAborted(part.transaction, ordinal));
    if (is_aborted) aborted += part.bytes;
  }
  aborted = std::min(aborted, weight.live);
  weight.live -= aborted;
  weight.dead += aborted;
  return weight;
}

std::vector<Merge> ChooseMerges(absl::Span<const Candidate> candidates, std::uint64_t segment_bytes,
                                std::size_t fewest) {
  std::vector<Merge> merges;
  for (std::size_t begin = 0, end = 0; begin < candidates.size(); begin = end) {
    std::uint64_t total = candidates[end++].live;
    while (end < candidates.size() && total + candidates[end].live <= segment_bytes) {
      total += candidates[end++].live;
    }
    SplitMerge(candidates, begin, end, fewest, merges);
  }
  return merges;
}

CleanWork ChooseWork(absl::Span<const WeighedSegment> segments, Effort effort,
                     std::uint64_t segment_bytes) {
  const bool thrifty = effort == Effort::kThrifty;
  CleanWork work;
  // Cleaned segments are covered already.
  const auto touch = [&](const SegmentInfo& info) {
    if (info.generation == 0) work.end = std::max(work.end, info.base + info.length);
  };
  std::vector<Candidate> candidates;
  std::vector<SegmentInfo> kept;
  for (const auto& [info, weight, superseded] : segments) {
    // A few frames that hold no records are not worth two checkpoints.
    const bool worth_it = !thrifty || weight.dead > 0 || info.length > segment_bytes / 8;
    if (weight.empty && worth_it) {
      work.dropped.push_back(info.base);
      touch(info);
      continue;
    }
    const std::uint64_t waste = info.generation == 0 ? info.length - weight.live : weight.dead;
    const bool wasteful =
        thrifty ? waste >= weight.live : weight.dead > 0 || waste > info.length / 8;
    candidates.push_back({weight.live - std::min(weight.live, superseded.value_or(0)),
                          superseded.has_value() || (worth_it && wasteful)});
    kept.push_back(info);
  }
  const std::size_t fewest = effort == Effort::kThorough ? 2 : 8;
  for (const Merge& merge : ChooseMerges(candidates, segment_bytes, fewest)) {
    std::for_each(&kept[merge.first], &kept[merge.last] + 1, touch);
    work.merges.emplace_back(kept[merge.first].base, kept[merge.last].base);
  }
  return work;
}

}  // namespace oncelog::storage
