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
// For one thread, though Find() may run beside Read() and Save().
class Store {
 public:
  // `database` may be null.
  explicit Store(std::unique_ptr<Database> database);

  bool on_disk() const { return database_ != nullptr; }

  // None unless it has a value. It lasts until the next change, or use of `scratch`.
  absl::StatusOr<std::optional<Entry>> Find(std::string_view key, std::string& scratch) const;
  // In the order by due time, entries may come with empty values.
  absl::StatusOr<Page> Read(const Range& range);

  // Takes the entries. One without a value erases its key.
  void Apply(absl::Span<PackedEntry> entries);
  absl::Status Clear();

  // These three are only for a store on disk. The stamp is empty if none was saved.
  absl::StatusOr<std::string> LoadStamp();
  // Writes all changes and the stamp to the database. DropSaved() then frees their memory.
  absl::Status Save(std::string_view stamp);
  void DropSaved() { table_.Clear(); }

 private:
  absl::StatusOr<std::optional<Entry>> FindSaved(std::string_view key, std::string& scratch) const;
  absl::Status ReadSaved(const Range& range, Page& page) const;

  const std::unique_ptr<Database> database_;
  Table table_;
  bool has_saved_dues_ = false;  // If not, no change can outdate the index by due time.
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_KEYED_STORE_H_
