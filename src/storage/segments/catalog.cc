#include "storage/segments/catalog.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace oncelog::storage {
namespace {

bool MayAbort(const SegmentInfo& segment, TransactionId transaction) {
  return segment.first_aborted <= transaction && transaction <= segment.last_aborted;
}

// Whether `next` may come straight after `segment`. Only cleaning leaves gaps between them.
bool MayPrecede(const CatalogEntry& segment, const CatalogEntry& next) {
  const SegmentInfo& info = segment.info;
  return info.sealed() && info.base < next.info.base &&
         (info.generation != 0 || info.base + info.length <= next.info.base);
}

}  // namespace

SegmentInfo View::InfoOf(std::size_t ordinal) const {
  SegmentInfo info = entry(ordinal).info;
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
  const auto before = [&](const CatalogEntry& at) { return at.info.base < base; };
  const CatalogEntry* first = entries_->data();
  return std::partition_point(first, first + size_, before) - first;
}

absl::StatusOr<bool> View::IsAborted(TransactionId transaction, std::size_t ordinal) const {
  bool aborted = false;
  const auto ask = [&](const format::Index& index) {
    aborted = index.Aborts(transaction);
    last_asked_ = &index;
  };
  // The abort itself need not be readable yet, so the search goes past the view's last segment.
  for (const CatalogEntry& later : absl::MakeSpan(*entries_).subspan(ordinal)) {
    if (aborted || later.least_aborted > transaction) break;
    if (!MayAbort(later.info, transaction)) continue;
    RETURN_IF_ERROR(later.segment->WithIndex(ask, last_asked_));
  }
  if (aborted || !MayAbort(growing_, transaction)) return aborted;
  RETURN_IF_ERROR(entries_->back().segment->WithIndex(ask));
  return aborted;
}

std::vector<CatalogEntry> Catalog::segments() const {
  const os::Lock lock(mutex_);
  return *entries_;
}

View Catalog::Snapshot(Position readable, format::IndexQueue* queued) {
  const os::Lock lock(mutex_);
  if (queued != nullptr) Index(*queued);
  View view;
  view.directory_ = &files_.directory;
  view.entries_ = entries_;
  view.size_ = entries_->size();
  while (view.size_ > 0 && view.entry(view.size_ - 1).info.base >= readable) --view.size_;
  view.growing_ = growing_;
  view.readable_ = readable;
  return view;
}

bool Catalog::ChangedSince(const View& view) const {
  const os::Lock lock(mutex_);
  return view.entries_ != entries_;
}

void Catalog::AddSealed(absl::Span<const SegmentInfo> segments) {
  const os::Lock lock(mutex_);
  auto list = std::make_shared<List>(*entries_);
  for (const SegmentInfo& info : segments) {
    list->push_back({info, std::make_shared<Segment>(files_, info)});
  }
  Publish(std::move(list));
}

Segment& Catalog::StartSegment(const SegmentInfo& info) {
  const os::Lock lock(mutex_);
  if (next_index_ == nullptr) next_index_ = std::make_shared<format::IndexBuilder>();
  auto list = std::make_shared<List>(*entries_);
  list->push_back({info, std::make_shared<Segment>(files_, info, next_index_)});
  ONCELOG_INVARIANT(entries_->empty() || MayPrecede(entries_->back(), list->back()));
  next_index_ = nullptr;
  Publish(std::move(list));
  return *entries_->back().segment;
}

void Catalog::AddToIndex(format::IndexQueue& frames) {
  const os::Lock lock(mutex_);
  Index(frames);
}

void Catalog::Index(format::IndexQueue& frames) {
  if (frames.size() == 0 || entries_->empty()) return;  // After Clear() nobody reads them.
  ONCELOG_INVARIANT(!entries_->back().info.sealed());
  growing_ = entries_->back().segment->AddToIndex(frames);
}

SegmentInfo Catalog::SealSegment(std::uint64_t length) {
  const os::Lock lock(mutex_);
  ONCELOG_INVARIANT(!entries_->empty() && !entries_->back().info.sealed());
  auto list = std::make_shared<List>(*entries_);
  next_index_ = std::make_shared<format::IndexBuilder>();
  list->back().info = list->back().segment->Seal(length, *next_index_);
  growing_ = {};
  Publish(std::move(list));
  return entries_->back().info;
}

void Catalog::Replace(Position first, Position last, const CatalogEntry& replacement) {
  const os::Lock lock(mutex_);
  auto list = std::make_shared<List>();
  for (const CatalogEntry& old : *entries_) {
    const bool stays = old.info.base < first || old.info.base > last;
    ONCELOG_INVARIANT(stays || old.info.sealed());
    if (old.info.base == first && replacement.segment) list->push_back(replacement);
    if (stays) list->push_back(old);
  }
  Publish(std::move(list));
}

void Catalog::Clear() {
  std::shared_ptr<const List> before;
  {
    const os::Lock lock(mutex_);
    before = std::exchange(entries_, none_);
    growing_ = {};
    next_index_ = nullptr;
    sealed_bytes_ = 0;
  }
  for (const CatalogEntry& entry : *before) entry.segment->Retire();
}

void Catalog::Publish(std::shared_ptr<List> list) {
  auto least = static_cast<TransactionId>(INT64_MAX);
  std::uint64_t bytes = 0;
  for (auto at = list->rbegin(); at != list->rend(); ++at) {
    if (at->info.last_aborted != TransactionId{}) least = std::min(least, at->info.first_aborted);
    at->least_aborted = least;
    bytes += at->info.length;
  }
  sealed_bytes_ = bytes;
  entries_ = std::move(list);
}

}  // namespace oncelog::storage
