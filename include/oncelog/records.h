// The result of a read.
#ifndef ONCELOG_RECORDS_H_
#define ONCELOG_RECORDS_H_

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "oncelog/export.h"
#include "oncelog/record.h"
#include "oncelog/types.h"

namespace oncelog {
namespace internal {

class RecordsAccess;
struct DecodedRecord;

// Consecutive encoded records of one batch, and what decoding the first of them needs.
struct Slice {
  const char* next = nullptr;
  const char* end = nullptr;
  Offset offset = 0;             // Of the next record, unless a gap precedes it.
  std::int64_t last_time = 0;    // Records' own times are deltas, each from the one before.
  std::int64_t append_time = 0;  // For records without a time of their own.
  std::string_view topic = {};
  int partition = 0;
  std::optional<TransactionId> transaction = {};
};

}  // namespace internal

// One read's records: views of the log's own bytes, checked by checksum and decoded as you iterate.
// They stay valid until the object is filled again or destroyed, even if the log closes; so long,
// they also hold on to the disk space of files that cleaning has deleted.
//
// Reads fill it in place, because `for (auto& r : *Poll())` over a StatusOr would dangle. Reuse one
// object: the next read then goes on where the last one stopped, without a search.
//
// Several threads may iterate at once, if none fills it meanwhile.
class ONCELOG_API Records {
 public:
  // The reference that it yields lasts until it moves on; a copy lasts as long as the Records.
  class ONCELOG_API Iterator {
   public:
    using value_type = StoredRecord;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    const StoredRecord& operator*() const { return record_; }
    const StoredRecord* operator->() const { return &record_; }
    Iterator& operator++() {
      if (slice_.next == slice_.end && later_ != last_) Enter(*later_++);
      if (!DecodePlain()) Decode();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return done_; }

   private:
    friend class Records;

    void Enter(const internal::Slice& slice) {
      slice_ = slice;
      record_.topic = slice.topic;
      record_.partition = slice.partition;
      record_.transaction = slice.transaction;
    }

    // The common record: no flags, and a key and a value whose sizes take one byte each.
    bool DecodePlain() {
      const std::ptrdiff_t room = slice_.end - slice_.next - 3;
      if (room < 0) return false;
      const std::ptrdiff_t key = static_cast<signed char>(slice_.next[1]) - 1;
      const std::ptrdiff_t value = static_cast<signed char>(slice_.next[2]) - 1;
      if (slice_.next[0] != 0 || (key | value) < 0 || key + value > room) return false;
      const char* bytes = slice_.next + 3;
      record_.offset = slice_.offset++;
      record_.timestamp = Timestamp(Duration(slice_.append_time));
      record_.key.emplace(bytes, static_cast<std::size_t>(key));
      record_.value.emplace(bytes + key, static_cast<std::size_t>(value));
      record_.headers = {};
      slice_.next = bytes + key + value;
      return true;
    }
    void Decode();

    internal::Slice slice_;
    const internal::Slice* later_ = nullptr;
    const internal::Slice* last_ = nullptr;
    const internal::DecodedRecord* decoded_ = nullptr;  // The next that has headers.
    const internal::DecodedRecord* last_decoded_ = nullptr;
    const Header* next_header_ = nullptr;
    StoredRecord record_;
    bool done_ = true;
  };

  Records();
  Records(Records&& other) noexcept;
  Records& operator=(Records&& other) noexcept;
  ~Records();

  Iterator begin() const;
  std::default_sentinel_t end() const { return {}; }  // NOLINT(*-to-static)
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // For an implementation of Consumer, or a test, to fill it by hand. Add() copies the record.
  void Clear();
  void Add(const StoredRecord& record);

 private:
  friend class internal::RecordsAccess;
  struct Storage;

  std::vector<internal::Slice> slices_;
  std::size_t size_ = 0;
  std::unique_ptr<Storage> storage_;
};

}  // namespace oncelog

#endif  // ONCELOG_RECORDS_H_
