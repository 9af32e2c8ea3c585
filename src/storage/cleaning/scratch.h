// Lists that are too long for memory, kept in a file that has no name. None is thread-safe.
#ifndef ONCELOG_STORAGE_CLEANING_SCRATCH_H_
#define ONCELOG_STORAGE_CLEANING_SCRATCH_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "storage/segments/directory.h"

namespace oncelog::storage {

// Pages with checksums: the file is never synced, so nothing else would tell of a lost write. It is
// removed as soon as it is made. If a crash comes between, the next opening removes it.
// Only one thread may use the scratch files of a directory.
// Errors: kDiskFull once it would leave less room than it takes, so appends go on; kIo; a shortage.
class ScratchFile {
 public:
  static constexpr std::size_t kPageBytes = 4080;

  explicit ScratchFile(const Directory& directory) : directory_(directory) {}

  absl::Status Append(const void* page);
  // Pages can be read only after this.
  absl::Status Drain();
  absl::Status Read(std::uint64_t number, void* page) const;

 private:
  const Directory& directory_;
  std::unique_ptr<os::File> file_;
  std::string buffer_;
  std::uint64_t written_ = 0;
};

// Of a `T` that is just bytes. It is written first, and then read.
template <typename T>
class ScratchList {
 public:
  static constexpr std::size_t kPerPage = ScratchFile::kPageBytes / sizeof(T);
  static_assert(kPerPage * sizeof(T) == ScratchFile::kPageBytes);

  // The page that a reader used last.
  struct Cache {
    std::uint64_t number = UINT64_MAX;
    std::array<T, kPerPage> items = {};
  };

  explicit ScratchList(const Directory& directory) : file_(directory) {}

  std::uint64_t size() const { return size_; }

  absl::Status Add(const T& item) {
    last_[size_++ % kPerPage] = item;
    return size_ % kPerPage == 0 ? file_.Append(last_.data()) : absl::OkStatus();
  }
  absl::Status Finish() {
    if (size_ % kPerPage != 0) RETURN_IF_ERROR(file_.Append(last_.data()));
    return file_.Drain();
  }

  // The items from `index` to the end of its page, which `cache` holds.
  absl::StatusOr<absl::Span<const T>> From(std::uint64_t index, Cache& cache) const {
    if (const std::uint64_t number = index / kPerPage; number != cache.number) {
      RETURN_IF_ERROR(file_.Read(number, cache.items.data()));
      cache.number = number;
    }
    return absl::MakeConstSpan(cache.items).subspan(index % kPerPage, size_ - index);
  }

 private:
  ScratchFile file_;
  std::array<T, kPerPage> last_ = {};
  std::uint64_t size_ = 0;
};

// Sorts `run_size` items at a time in memory, and merges those runs with a page for each.
template <typename T>
class ScratchSorter {
 public:
  ScratchSorter(const Directory& directory, std::size_t run_size)
      : runs_(directory), run_size_(run_size) {
    run_.reserve(run_size);
  }

  absl::Status Add(const T& item) {
    run_.push_back(item);
    return run_.size() < run_size_ ? absl::OkStatus() : WriteRun();
  }

  // Shows `visit` all the items in rising order, and stops at the first error. Call it once.
  absl::Status Merge(absl::FunctionRef<absl::Status(const T&)> visit) {
    RETURN_IF_ERROR(WriteRun());
    RETURN_IF_ERROR(runs_.Finish());
    run_ = std::vector<T>();
    std::vector<typename ScratchList<T>::Cache> caches((runs_.size() + run_size_ - 1) / run_size_);
    std::vector<std::pair<T, std::uint64_t>> heads;  // Each run's least item, and its index.
    const auto later = [](const auto& a, const auto& b) { return b.first < a.first; };
    const auto push = [&](std::uint64_t index) -> absl::Status {
      ASSIGN_OR_RETURN(const auto items, runs_.From(index, caches[index / run_size_]));
      heads.emplace_back(items.front(), index);
      std::ranges::push_heap(heads, later);
      return absl::OkStatus();
    };
    for (std::size_t run = 0; run < caches.size(); ++run) RETURN_IF_ERROR(push(run * run_size_));
    while (!heads.empty()) {
      std::ranges::pop_heap(heads, later);
      RETURN_IF_ERROR(visit(heads.back().first));
      const std::uint64_t next = heads.back().second + 1;
      heads.pop_back();
      if (next % run_size_ != 0 && next < runs_.size()) RETURN_IF_ERROR(push(next));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status WriteRun() {
    std::sort(run_.begin(), run_.end());
    for (const T& item : run_) RETURN_IF_ERROR(runs_.Add(item));
    run_.clear();
    return absl::OkStatus();
  }

  ScratchList<T> runs_;
  const std::size_t run_size_;
  std::vector<T> run_;
};

}  // namespace oncelog::storage

#endif  // ONCELOG_STORAGE_CLEANING_SCRATCH_H_
