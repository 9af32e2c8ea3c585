// Copies records into SQLite, exactly once. oncelog::Sink does the rest: it reads, fences an older
// instance, and refuses a log that was restored or replaced.
#ifndef ONCELOG_EXAMPLES_SINK_SQLITE_SINK_H_
#define ONCELOG_EXAMPLES_SINK_SQLITE_SINK_H_

#include <oncelog/oncelog.h>

#include "../errors.h"
#include "statement.h"

namespace sink {

inline absl::Status WriteInTransaction(sqlite3* db, const oncelog::Records& records,
                                       oncelog::Sink::Advance advance) {
  TRY(Statement(db, "CREATE TABLE IF NOT EXISTS progress (sink PRIMARY KEY, line)").Run());
  TRY(Statement(db, "CREATE TABLE IF NOT EXISTS records (topic, part, offset, key, value)").Run());
  Statement stored(db, "SELECT line FROM progress WHERE sink = 'records'");
  TRY(stored.Run());
  const absl::StatusOr<std::string> progress = advance(stored.result());
  TRY(progress.status());
  Statement insert(db, "INSERT INTO records VALUES (?, ?, ?, ?, ?)");
  for (const oncelog::StoredRecord& record : records) {
    TRY(insert.Run(record.topic, record.partition, record.offset, record.key, record.value));
  }
  TRY(Statement(db, "REPLACE INTO progress VALUES ('records', ?)").Run(*progress));
  return Statement(db, "COMMIT").Run();
}

inline auto NewSink(oncelog::Backend& source, sqlite3* db, oncelog::SinkOptions options) {
  return oncelog::Sink::Create(source, std::move(options), [db](const auto& records, auto advance) {
    TRY(Statement(db, "BEGIN IMMEDIATE").Run());
    absl::Status status = WriteInTransaction(db, records, advance);
    if (!status.ok()) Statement(db, "ROLLBACK").Run().IgnoreError();
    return status;
  });
}

}  // namespace sink

#endif  // ONCELOG_EXAMPLES_SINK_SQLITE_SINK_H_
