#include "storage/cleaning/ledger.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "storage/segments/scanner.h"

namespace oncelog::storage {

absl::StatusOr<std::vector<StreamId>> StreamsIn(const View& view, std::size_t ordinal) {
  std::vector<StreamId> streams;
  RETURN_IF_ERROR(view.segment(ordinal).WithIndex(
      [&](const format::Index& index) { streams = index.streams(); }));
  return streams;
}

std::size_t Ledger::OrdinalOf(Position base) const {
  const auto before = [&](const WeighedSegment& at) { return at.info.base < base; };
  return std::ranges::partition_point(segments_, before) - segments_.begin();
}

bool Ledger::Follow(const View& view, std::size_t sealed) {
  if (!any_replaced_ && sealed == segments_.size()) return false;
  std::vector<WeighedSegment> segments(sealed);
  std::vector<Streams> streams(sealed);
  for (std::size_t ordinal = 0, old = 0; ordinal < sealed; ++ordinal) {
    const SegmentInfo info = view.InfoOf(ordinal);
    while (old < segments_.size() && segments_[old].info.base < info.base) ++old;
    if (old < segments_.size() && segments_[old].info.base == info.base &&
        segments_[old].info.generation == info.generation) {
      segments[ordinal] = segments_[old];
      streams[ordinal] = streams_[old];
    } else {
      segments[ordinal] = {info, {.live = info.length, .empty = false}};
      doubted_.try_emplace(info.base);
    }
  }
  segments_ = std::move(segments);
  streams_ = std::move(streams);
  any_replaced_ = false;
  return true;
}

absl::Status Ledger::Doubt(const View& view, StreamId stream, Offset from, Offset to) {
  if (from >= to || segments_.empty()) return absl::OkStatus();
  const Scanner first(view, stream, from);
  RETURN_IF_ERROR(first.status());
  const Scanner last(view, stream, to - 1);
  RETURN_IF_ERROR(last.status());
  const std::size_t end = std::min(last.ordinal() + 1, view.size());
  for (std::size_t ordinal = first.ordinal(); ordinal < end; ++ordinal) {
    if (view.segment(ordinal).MayHold(stream)) doubted_.try_emplace(view.InfoOf(ordinal).base);
  }
  return absl::OkStatus();
}

void Ledger::DoubtStreams(StreamId least, StreamId greatest) {
  for (std::size_t ordinal = 0; ordinal < segments_.size(); ++ordinal) {
    if (streams_[ordinal].least > greatest || streams_[ordinal].greatest < least) continue;
    doubted_.try_emplace(segments_[ordinal].info.base);
  }
}

std::vector<std::size_t> Ledger::Due(std::size_t credit) {
  std::vector<std::size_t> due;
  for (auto next = doubted_.begin(); next != doubted_.end();) {
    const auto doubted = next++;
    const std::size_t ordinal = OrdinalOf(doubted->first);
    if (ordinal == segments_.size() || segments_[ordinal].info.base != doubted->first) {
      doubted_.erase(doubted);  // It is gone, or it is still growing.
      continue;
    }
    doubted->second += std::min(credit, streams_[ordinal].count);
    if (doubted->second >= streams_[ordinal].count) due.push_back(ordinal);
  }
  return due;
}

void Ledger::Record(std::size_t ordinal, const Weight& weight, absl::Span<const StreamId> streams) {
  segments_[ordinal].weight = weight;
  if (!streams.empty()) streams_[ordinal] = {streams.size(), streams.front(), streams.back()};
  doubted_.erase(segments_[ordinal].info.base);
}

}  // namespace oncelog::storage
