// For tests: a disk under SQLite whose syncs report an error, though the bytes were written.
#ifndef ONCELOG_EXAMPLES_OUTBOX_FAILING_SYNCS_H_
#define ONCELOG_EXAMPLES_OUTBOX_FAILING_SYNCS_H_

#include <sqlite3.h>

namespace outbox {

// Takes over the syncs of the write-ahead log of `db` while it lives. One at a time.
class FailingSyncs {
 public:
  // The next `count` fail.
  FailingSyncs(sqlite3* db, int count) {
    sqlite3_file_control(db, "main", SQLITE_FCNTL_JOURNAL_POINTER, static_cast<void*>(&file_));
    real = file_->pMethods;
    left = count;
    methods_ = *real;
    methods_.xSync = [](sqlite3_file* file, int flags) {
      return left-- > 0 ? SQLITE_IOERR_FSYNC : real->xSync(file, flags);
    };
    file_->pMethods = &methods_;
  }
  ~FailingSyncs() { file_->pMethods = real; }
  FailingSyncs(const FailingSyncs&) = delete;
  FailingSyncs& operator=(const FailingSyncs&) = delete;

 private:
  static inline const sqlite3_io_methods* real = nullptr;
  static inline int left = 0;

  sqlite3_file* file_ = nullptr;
  sqlite3_io_methods methods_ = {};
};

}  // namespace outbox

#endif  // ONCELOG_EXAMPLES_OUTBOX_FAILING_SYNCS_H_
