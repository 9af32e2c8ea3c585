// Copies of byte strings that stay in place until Clear(), which keeps the memory for the next.
#ifndef ONCELOG_STREAM_ARENA_H_
#define ONCELOG_STREAM_ARENA_H_

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace oncelog::stream {

using MaybeBytes = std::optional<std::string_view>;

class Arena {
 public:
  std::string_view Keep(std::string_view bytes) {
    if (bytes.size() > block_.size() - used_) Grow(bytes.size());
    char* copy = block_.data() + used_;
    used_ += bytes.copy(copy, bytes.size());
    return {copy, bytes.size()};
  }
  MaybeBytes KeepIfSet(const MaybeBytes& bytes) { return bytes ? Keep(*bytes) : MaybeBytes(); }
  void Clear() {
    used_ = 0;
    full_.clear();
  }

 private:
  [[gnu::noinline]] void Grow(std::size_t room) {
    constexpr std::size_t kLargestDoubled = std::size_t{1} << 20;
    std::vector<char> next(std::max(room, std::min(2 * block_.size(), kLargestDoubled)));
    full_.push_back(std::move(block_));
    block_ = std::move(next);
    used_ = 0;
  }

  std::vector<char> block_ = std::vector<char>(1024);
  std::size_t used_ = 0;
  std::vector<std::vector<char>> full_;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_ARENA_H_
