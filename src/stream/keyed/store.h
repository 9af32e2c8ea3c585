// Committed entries: all in memory, or in a database with the newest changes in memory over it.
#ifndef ONCELOG_STREAM_KEYED_STORE_H_
#define ONCELOG_STREAM_KEYED_STORE_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "stream/keyed/storage.h"
#include "stream/keyed/table.h"

namespace oncelog::stream {

// The database changes only together with its stamp, so it never holds more than that says.
//
// For one thread, though Find() may run beside any call but Apply(), Clear() and DropSaved().
class Store {
 public:
  // `database` may be null.
  explicit Store(std::unique_ptr<Database> database);

  bool on_disk() const { return database_ != nullptr; }

  // Null, or an entry without a value, if the key is not there. It lasts until the next change, or
  // use of `scratch`.
  using Scratch = std::optional<PackedEntry>;
  absl::StatusOr<const PackedEntry*> Find(const HashedKey& key, Scratch& scratch) const;
  // The same for the owner's thread, which is likely to change the key next.
  absl::StatusOr<const PackedEntry*> FindToChange(const HashedKey& key, Scratch& scratch);
  absl::StatusOr<bool> Contains(std::string_view key);
  // In the order by due time, entries may come with empty values.
  absl::StatusOr<Page> Read(const Range& range);

  // Takes the entries. One without a value erases its key.
  void Apply(absl::Span<PackedEntry> entries) { table_.PutAll(entries, /*is_overlay=*/on_disk()); }
  absl::Status Clear();

  // These three are only for a store on disk. The stamp is empty if none was saved.
  absl::StatusOr<std::string> LoadStamp();
  // Writes all changes and the stamp to the database. DropSaved() then frees their memory.
  absl::Status Save(std::string_view stamp);
  void DropSaved() { table_.Clear(); }

 private:
  absl::StatusOr<PackedEntry> ReadSaved(std::string_view key) const;
  absl::Status ReadSaved(const Range& range, Page& page);
  // Without its value. It reads the database only if the key is not in `seen_`.
  absl::StatusOr<Entry> OutlineOfSaved(std::string_view key);
  void NoteSeen(const Entry& saved);

  const std::unique_ptr<Database> database_;
  Table table_;
  // Whether the database has each of some keys that were read lately, and when they are due there.
  Table seen_;
  bool has_saved_dues_ = false;  // If not, no change can outdate the index by due time.
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_KEYED_STORE_H_
