#include "format/records_storage.h"

#include <algorithm>
#include <utility>

namespace oncelog {
namespace {

// Word by word: a copy in wider steps would stall on the narrow stores that have just made `from`.
void Assign(std::optional<std::string_view>& to, const std::optional<std::string_view>& from) {
  if (!from) return to.reset();
  to.emplace(from->data(), from->size());
}

}  // namespace

char* Records::Storage::Allocate(std::size_t size) {
  constexpr std::size_t kSmallest = 512;
  constexpr std::size_t kLargest = 1 << 20;
  if (blocks.empty() || blocks.back().capacity() - blocks.back().size() < size) {
    const std::size_t doubled = blocks.empty() ? kSmallest : 2 * blocks.back().capacity();
    blocks.emplace_back().reserve(std::max(size, std::min(doubled, kLargest)));
  }
  std::vector<char>& block = blocks.back();
  block.resize(block.size() + size);
  return block.data() + block.size() - size;
}

void Records::Storage::Clear() {
  pins.clear();
  decoded.clear();
  headers.clear();
  if (blocks.empty()) return;
  blocks.erase(blocks.begin(), blocks.end() - 1);
  blocks.back().clear();
}

Records::Records() = default;
Records::~Records() = default;

Records::Records(Records&& other) noexcept { *this = std::move(other); }

Records& Records::operator=(Records&& other) noexcept {
  slices_ = std::exchange(other.slices_, {});
  size_ = std::exchange(other.size_, 0);
  storage_ = std::exchange(other.storage_, nullptr);
  return *this;
}

Records::Iterator Records::begin() const {
  Iterator first;
  first.later_ = slices_.data();
  first.last_ = slices_.data() + slices_.size();
  if (storage_) {
    first.decoded_ = storage_->decoded.data();
    first.last_decoded_ = first.decoded_ + storage_->decoded.size();
    first.next_header_ = storage_->headers.data();
  }
  first.done_ = false;
  first.Decode();
  return first;
}

[[gnu::flatten]] void Records::Iterator::Decode() {
  const auto show = [this](const internal::DecodedRecord& decoded) {
    record_.offset = decoded.offset;
    record_.timestamp = decoded.timestamp;
    Assign(record_.key, decoded.key);
    Assign(record_.value, decoded.value);
    record_.headers = {next_header_, decoded.header_count};
    next_header_ += decoded.header_count;
  };
  for (;; Enter(*later_++)) {
    if (decoded_ != last_decoded_ && decoded_->encoded.data() == slice_.next) {
      decoded_->PassIn(slice_);
      return show(*decoded_++);
    }
    if (internal::DecodedRecord own; format::TakeRecord(slice_, own) && own.header_count == 0) {
      return show(own);
    }
    done_ = later_ == last_;
    if (done_) return;
  }
}

void Records::Clear() {
  slices_.clear();
  size_ = 0;
  if (storage_) storage_->Clear();
}

void Records::Add(const StoredRecord& record) {
  internal::RecordsAccess access(*this);
  const std::string_view topic = access.Keep(record.topic);
  const Record untimed = {record.key, record.value, record.headers};
  char* const bytes = storage_->Allocate(format::RecordsSummary().Add(untimed));
  slices_.push_back({.next = bytes,
                     .end = format::RecordEncoder().Put(bytes, untimed),
                     .offset = record.offset,
                     .append_time = record.timestamp.time_since_epoch().count(),
                     .topic = topic,
                     .partition = record.partition,
                     .transaction = record.transaction});
  ++size_;
  if (!record.headers.empty()) access.DecodeHeaders();
}

namespace internal {

RecordsAccess::RecordsAccess(Records& records)
    : records_(records),
      storage_(records.storage_ ? *records.storage_
                                : *(records.storage_ = std::make_unique<Records::Storage>())) {}

std::string_view RecordsAccess::Keep(std::string_view topic) {
  const std::vector<Slice>& slices = records_.slices_;
  if (!slices.empty() && slices.back().topic == topic) return slices.back().topic;
  char* const copy = storage_.Allocate(topic.size());
  std::copy(topic.begin(), topic.end(), copy);
  return {copy, topic.size()};
}

void RecordsAccess::DecodeHeaders() {
  format::DecodeHeaders(records_.slices_.back(), storage_.decoded, storage_.headers);
}

}  // namespace internal
}  // namespace oncelog
