// The keys and values of one partition's state.
#ifndef ONCELOG_STREAM_ENTRIES_H_
#define ONCELOG_STREAM_ENTRIES_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "base/hash_map.h"

namespace oncelog::stream {

struct Entry {
  explicit Entry(std::string_view name) : key(name) {}

  const std::string key;
  std::optional<std::string> value = {};  // None: erased in the open transaction.
  bool changed = false;                   // By an accepted record of the open transaction.
};

// An entry stays in place until it is erased. Unlike absl::node_hash_map, this makes an entry
// before it gives it a slot, and so is still whole after a failed allocation.
class Entries {
 public:
  bool empty() const { return table_.empty(); }

  // Null if there is none.
  Entry* Find(std::string_view key) const {
    const auto found = table_.find(key);
    return found == table_.end() ? nullptr : found->get();
  }

  Entry& FindOrAdd(std::string_view key) {
    Entry* const found = Find(key);
    return found != nullptr ? *found : Add(key);
  }

  // For a key that is not there.
  Entry& Add(std::string_view key) { return **table_.insert(std::make_unique<Entry>(key)).first; }

  void Erase(std::string_view key) { table_.erase(key); }

 private:
  using Owner = std::unique_ptr<Entry>;

  // Both the hash and the equality, of entries and of bare keys.
  struct ByKey {
    using is_transparent = void;
    static std::string_view KeyOf(std::string_view key) { return key; }
    static std::string_view KeyOf(const Owner& entry) { return entry->key; }
    std::size_t operator()(const auto& one) const {
      return absl::Hash<std::string_view>()(KeyOf(one));
    }
    bool operator()(const auto& one, const auto& other) const { return KeyOf(one) == KeyOf(other); }
  };

  SafelyGrowing<absl::flat_hash_set<Owner, ByKey, ByKey>> table_;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_ENTRIES_H_
