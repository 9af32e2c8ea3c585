// What a Records owns, and how a reader fills it.
#ifndef ONCELOG_FORMAT_RECORDS_STORAGE_H_
#define ONCELOG_FORMAT_RECORDS_STORAGE_H_

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "oncelog/records.h"

namespace oncelog {

// Keeps the bytes behind a view alive.
using Pin = std::shared_ptr<const void>;

struct Records::Storage {
  // Room that stays put until Clear().
  char* Allocate(std::size_t size);
  void Clear();

  std::vector<Pin> pins;
  std::vector<Header> headers;            // Of all the slices, in their order.
  std::vector<std::vector<char>> blocks;  // Each is used up to its size, and never reallocated.
  std::shared_ptr<void> cursor;           // Where the last Log::Read() stopped. Clear() keeps it.
};

namespace internal {

class RecordsAccess {
 public:
  explicit RecordsAccess(Records& records);

  std::size_t size() const { return records_.size_; }
  std::shared_ptr<void>& cursor() { return storage_.cursor; }

  // A copy of a topic's name that lasts as long as the records.
  std::string_view Keep(std::string_view topic);

  // Adds `count` well-formed records of one partition, which `pin` keeps alive.
  [[gnu::always_inline]] void Add(const Slice& slice, std::string_view topic, int partition,
                                  std::size_t count, bool has_headers, const Pin& pin) {
    if (storage_.pins.empty() || storage_.pins.back() != pin) storage_.pins.push_back(pin);
    // Field by field: a copy in wider steps would stall on the narrow stores that have just made
    // it.
    Slice& added = records_.slices_.emplace_back();
    added.next = slice.next;
    added.end = slice.end;
    added.offset = slice.offset;
    added.append_time = slice.append_time;
    added.last_time = slice.last_time;
    added.topic = topic;
    added.partition = partition;
    if (slice.transaction) added.transaction.emplace(*slice.transaction);
    records_.size_ += count;
    if (has_headers) DecodeHeaders();
  }

 private:
  friend class oncelog::Records;
  void DecodeHeaders();

  Records& records_;
  Records::Storage& storage_;
};

}  // namespace internal
}  // namespace oncelog

#endif  // ONCELOG_FORMAT_RECORDS_STORAGE_H_
