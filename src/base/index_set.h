// A set of the numbers below a bound, whose members are found without a walk over the others.
#ifndef ONCELOG_BASE_INDEX_SET_H_
#define ONCELOG_BASE_INDEX_SET_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace oncelog {

// A bit for each number, and a summary with a bit for each word of those. Only Reset() allocates.
class IndexSet {
 public:
  static constexpr std::size_t kNone = SIZE_MAX;

  // It goes upwards, and members may come and go meanwhile.
  struct Iterator {
    std::size_t operator*() const { return index; }
    void operator++() { index = set->From(index + 1); }
    bool operator==(const Iterator&) const = default;

    const IndexSet* set;
    std::size_t index;
  };

  // Holds all the numbers below `bound`. If memory runs out, it is as it was.
  void Reset(std::size_t bound) {
    words_.resize(WordsFor(bound) + WordsFor(WordsFor(bound)));
    bound_ = bound;
    summary_ = WordsFor(bound);
    InsertAll();
  }
  void InsertAll() {
    SetBits(0, bound_);
    SetBits(summary_, summary_);
  }

  void Insert(std::size_t index) {
    words_[index / kBits] |= Bit(index);
    words_[summary_ + index / kBits / kBits] |= Bit(index / kBits);
  }
  void Erase(std::size_t index) {
    if ((words_[index / kBits] &= ~Bit(index)) != 0) return;
    words_[summary_ + index / kBits / kBits] &= ~Bit(index / kBits);
  }

  // The least member that is `index` or more, or kNone.
  std::size_t From(std::size_t index) const {
    if (index >= bound_) return kNone;
    const std::size_t word = index / kBits;
    if (const std::uint64_t rest = words_[word] >> (index % kBits)) return index + Lowest(rest);
    std::uint64_t later = ~std::uint64_t{1} << (word % kBits);
    for (std::size_t at = summary_ + word / kBits; at < words_.size(); ++at, later = kAll) {
      if ((words_[at] & later) == 0) continue;
      const std::size_t found = (at - summary_) * kBits + Lowest(words_[at] & later);
      return found * kBits + Lowest(words_[found]);
    }
    return kNone;
  }

  Iterator begin() const { return {this, From(0)}; }
  Iterator end() const { return {this, kNone}; }

 private:
  static constexpr std::size_t kBits = 64;
  static constexpr std::uint64_t kAll = UINT64_MAX;

  static std::size_t WordsFor(std::size_t bits) { return (bits + kBits - 1) / kBits; }
  static std::uint64_t Bit(std::size_t index) { return std::uint64_t{1} << (index % kBits); }
  static std::size_t Lowest(std::uint64_t word) {
    return static_cast<std::size_t>(std::countr_zero(word));
  }
  void SetBits(std::size_t word, std::size_t count) {
    for (; count >= kBits; count -= kBits) words_[word++] = kAll;
    if (count > 0) words_[word] = Bit(count) - 1;
  }

  std::vector<std::uint64_t> words_;
  std::size_t bound_ = 0;
  std::size_t summary_ = 0;  // Where it starts in `words_`.
};

}  // namespace oncelog

#endif  // ONCELOG_BASE_INDEX_SET_H_
