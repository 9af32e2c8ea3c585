#include "storage/cleaning/superseded.h"

#include <algorithm>

#include "base/status.h"
#include "format/hash.h"

namespace oncelog::storage {

bool Superseded::Start(StreamId stream, Offset end) {
  stream_ = stream;
  places_ = {places_.first + places_.count, end};
  streams_[stream] = places_;
  return places_.first <= INT64_MAX;
}

absl::Status Superseded::Note(std::string_view key, Offset offset) {
  const format::WideHash hash = format::HashWide(key, secret_ + stream_);
  return versions_->Add({hash.first, hash.second, places_.first + offset});
}

absl::Status Superseded::Finish(KeepGoing keep_going) {
  constexpr std::size_t kPerPage = ScratchList<Place>::kPerPage;
  ScratchSorter<Place> superseded(directory_, in_memory_);
  std::optional<Version> last;
  std::uint64_t seen = 0;
  RETURN_IF_ERROR(versions_->Merge([&](const Version& version) {
    if (++seen % kPerPage == 0) RETURN_IF_ERROR(keep_going());
    if (last && last->hash_low == version.hash_low && last->hash_high == version.hash_high) {
      RETURN_IF_ERROR(superseded.Add(last->place));
    }
    last = version;
    return absl::OkStatus();
  }));
  versions_.reset();
  RETURN_IF_ERROR(superseded.Merge([&](Place place) {
    if (list_.size() % kPerPage == 0) {
      RETURN_IF_ERROR(keep_going());
      page_ends_.emplace_back();
    }
    page_ends_.back() = place;
    return list_.Add(place);
  }));
  return list_.Finish();
}

absl::StatusOr<absl::Span<const Offset>> Superseded::Find(const format::BatchHead& batch) {
  in_batch_.clear();
  const auto found = streams_.find(batch.stream);
  if (found == streams_.end()) return in_batch_;
  const Places& places = found->second;
  const Place begin = places.first + batch.first;
  const Place end = places.first + std::min(batch.end, places.count);
  for (auto page = std::ranges::lower_bound(page_ends_, begin); page != page_ends_.end(); ++page) {
    const std::uint64_t index = (page - page_ends_.begin()) * ScratchList<Place>::kPerPage;
    ASSIGN_OR_RETURN(const absl::Span<const Place> listed, list_.From(index, cache_));
    for (const Place* at = std::ranges::lower_bound(listed, begin); at != listed.end(); ++at) {
      if (*at >= end) return in_batch_;
      in_batch_.push_back(static_cast<Offset>(*at - places.first));
    }
  }
  return in_batch_;
}

}  // namespace oncelog::storage
