#include "storage/segments/catalog.h"

#include <algorithm>

#include "base/status.h"

namespace oncelog::storage {
namespace {

bool MayAbort(const SegmentInfo& segment, TransactionId transaction) {
  return segment.first_aborted <= transaction && transaction <= segment.last_aborted;
}

}  // namespace

SegmentInfo View::InfoOf(std::size_t ordinal) const {
  SegmentInfo info = (*listed_)[ordinal].info;
  if (!info.sealed()) {
    info.first_aborted = growing_.first_aborted;
    info.last_aborted = growing_.last_aborted;
  }
  if (info.generation != 0) return info;
  const std::uint64_t readable = readable_ - std::min(readable_, info.base);
  info.length = info.sealed() ? std::min(info.length, readable) : readable;
  return info;
}

std::size_t View::OrdinalOf(Position base) const {
  const auto before = [&](const Listed& listed) { return listed.info.base < base; };
  return std::partition_point(listed_->begin(), listed_->end(), before) - listed_->begin();
}

absl::Status View::WithIndex(std::size_t ordinal,
                             absl::FunctionRef<void(const format::Index&)> use) const {
  ASSIGN_OR_RETURN(const auto index, segment(ordinal).LoadIndex());
  std::unique_lock lock(*guard_, std::defer_lock);
  if (!IsSealed(ordinal)) lock.lock();
  use(*index);
  return absl::OkStatus();
}

absl::StatusOr<bool> View::IsAborted(TransactionId transaction, std::size_t ordinal) const {
  bool aborted = false;
  const auto look = [&](const format::Index& index) { aborted = index.Aborts(transaction); };
  for (; !aborted && ordinal < size() && (*listed_)[ordinal].least_aborted <= transaction;
       ++ordinal) {
    if (MayAbort((*listed_)[ordinal].info, transaction)) RETURN_IF_ERROR(WithIndex(ordinal, look));
  }
  if (!aborted && MayAbort(growing_, transaction)) RETURN_IF_ERROR(WithIndex(size() - 1, look));
  return aborted;
}

View Catalog::Snapshot(Position readable) const {
  View view;
  view.directory_ = &files_->directory;
  view.guard_ = guard_;
  view.listed_ = listed_;
  view.readable_ = readable;
  if (growing_index_) growing_index_->Seal(view.growing_, 0);
  return view;
}

void Catalog::AddSealed(absl::Span<const SegmentInfo> segments) {
  auto listed = std::make_shared<List>(*listed_);
  for (const SegmentInfo& info : segments) {
    listed->push_back({info, std::make_shared<Segment>(*files_, info)});
  }
  Publish(std::move(listed));
}

Segment& Catalog::StartSegment(const SegmentInfo& info) {
  if (next_index_ == nullptr) next_index_ = std::make_shared<format::IndexBuilder>();
  auto listed = std::make_shared<List>(*listed_);
  listed->push_back({info, std::make_shared<Segment>(*files_, info, next_index_)});
  growing_index_ = std::move(next_index_);
  Publish(std::move(listed));
  return *listed_->back().segment;
}

SegmentInfo Catalog::SealSegment(std::uint64_t length) {
  auto listed = std::make_shared<List>(*listed_);
  next_index_ = std::make_shared<format::IndexBuilder>();
  next_index_->ExpectLike(*growing_index_);
  growing_index_->Seal(listed->back().info, length);
  growing_index_ = nullptr;
  listed->back().segment->Seal(listed->back().info);
  Publish(std::move(listed));
  return listed_->back().info;
}

void Catalog::Replace(Position first, Position last, const Listed& replacement) {
  auto listed = std::make_shared<List>();
  for (const Listed& old : *listed_) {
    if (old.info.base == first && replacement.segment) listed->push_back(replacement);
    if (old.info.base < first || old.info.base > last) listed->push_back(old);
  }
  Publish(std::move(listed));
}

void Catalog::Clear() {
  listed_ = none_;
  growing_index_ = next_index_ = nullptr;
  sealed_bytes_ = 0;
}

void Catalog::Publish(std::shared_ptr<List> listed) {
  auto least = static_cast<TransactionId>(INT64_MAX);
  sealed_bytes_ = 0;
  for (auto at = listed->rbegin(); at != listed->rend(); ++at) {
    if (at->info.last_aborted != TransactionId{}) least = std::min(least, at->info.first_aborted);
    at->least_aborted = least;
    sealed_bytes_ += at->info.length;
  }
  listed_ = std::move(listed);
}

}  // namespace oncelog::storage
