// Stores records in a topic a chunk at a time, each chunk all or none. With --name the same
// transaction sets a bookmark that says how much of the input is now stored.
#ifndef ONCELOG_CLI_COMMANDS_TOPIC_WRITER_H_
#define ONCELOG_CLI_COMMANDS_TOPIC_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/commands/arguments.h"
#include "cli/text/line_decoder.h"
#include "oncelog/log.h"

namespace oncelog::cli {

// How much of the input is stored. The hash shows a later run whether those bytes have changed.
struct InputPrefix {
  std::int64_t bytes = 0;
  std::uint64_t hash = 0;
};

class TopicWriter {
 public:
  // Both must outlive the writer.
  TopicWriter(Log& log, const Arguments& arguments) : log_(log), arguments_(arguments) {}

  // Creates the topic if it is missing. Returns what earlier runs under this name have loaded.
  absl::StatusOr<InputPrefix> Start();

  // Copies the record into the chunk. A refusal leaves the chunk as it was.
  absl::Status Add(const DecodedLine& line);
  bool empty() const { return pending_ == 0; }
  bool full() const { return pending_ >= 16'384 || pending_bytes_ >= std::size_t{1} << 20; }

  // Stores the chunk, which brings the load up to `loaded`. Returns the number of its records.
  absl::StatusOr<std::int64_t> Store(const InputPrefix& loaded);

 private:
  struct Bookmark;
  absl::StatusOr<int> PartitionOf(const DecodedLine& line);
  absl::Status StoreInTransaction(const InputPrefix& loaded);
  std::string BookmarkName() const;

  Log& log_;
  const Arguments& arguments_;
  TopicOptions options_;
  std::string identity_;
  bool may_grow_ = false;  // It is new, and gets the partitions that the input names.
  std::optional<ProducerIdentity> producer_;
  int keyless_partition_ = 0;
  std::map<int, RecordBatch> chunk_;
  std::int64_t pending_ = 0;
  std::size_t pending_bytes_ = 0;
};

// For the topic, if this load has to create it.
TopicOptions NewTopicOptions(const Arguments& arguments);

}  // namespace oncelog::cli

#endif  // ONCELOG_CLI_COMMANDS_TOPIC_WRITER_H_
