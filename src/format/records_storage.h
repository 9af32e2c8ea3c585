// What a Records owns, and how a reader fills it.
#ifndef ONCELOG_FORMAT_RECORDS_STORAGE_H_
#define ONCELOG_FORMAT_RECORDS_STORAGE_H_

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "format/records.h"
#include "oncelog/records.h"

namespace oncelog {

// Keeps the bytes behind a view alive.
using Pin = std::shared_ptr<const void>;

struct Records::Storage {
  // Room that stays put until Clear().
  char* Allocate(std::size_t size);
  void Clear();

  std::vector<Pin> pins;
  // Headers must outlast an iterator, so records that have any are decoded as they are added.
  std::vector<internal::DecodedRecord> decoded;
  std::vector<Header> headers;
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

  // Keeps the bytes of what is added alive.
  void Hold(const Pin& pin) {
    if (storage_.pins.empty() || storage_.pins.back() != pin) storage_.pins.push_back(pin);
  }

  // Adds `count` well-formed records of one partition. `fill` makes their Slice in place, since a
  // copy would stall on the narrow stores that have just made it.
  template <typename Fill>
  [[gnu::always_inline]] void Add(std::size_t count, bool has_headers, const Fill& fill) {
    fill(records_.slices_.emplace_back());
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
