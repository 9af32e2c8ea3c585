// SQLite's statements, with an absl::Status.
#ifndef ONCELOG_EXAMPLES_SINK_STATEMENT_H_
#define ONCELOG_EXAMPLES_SINK_STATEMENT_H_

#include <oncelog/error.h>
#include <sqlite3.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sink {

class Statement {
 public:
  Statement(sqlite3* db, const char* sql) : db_(db) {
    if (sqlite3_prepare_v2(db, sql, -1, &statement_, nullptr) != SQLITE_OK) prepared_ = LastError();
  }
  ~Statement() { sqlite3_finalize(statement_); }
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;

  // Runs it with these parameters, as far as its first row.
  absl::Status Run(const auto&... parameters) {
    if (!prepared_.ok()) return prepared_;
    [[maybe_unused]] int number = 0;
    const bool bound = ((Bind(++number, parameters) == SQLITE_OK) && ...);
    const int code = bound ? sqlite3_step(statement_) : SQLITE_ERROR;
    const auto* text = code == SQLITE_ROW ? sqlite3_column_text(statement_, 0) : nullptr;
    result_ = text != nullptr ? reinterpret_cast<const char*>(text) : "";
    const bool worked = code == SQLITE_DONE || text != nullptr;
    absl::Status status = worked ? absl::OkStatus() : LastError();
    sqlite3_reset(statement_);
    return status;
  }

  // The first column of that row, which must not be null. Empty if there was no row.
  const std::string& result() const { return result_; }

 private:
  int Bind(int number, std::int64_t value) { return sqlite3_bind_int64(statement_, number, value); }
  // Text may be any bytes: SQLite stores them as they are.
  int Bind(int number, std::optional<std::string_view> text) {
    if (!text) return sqlite3_bind_null(statement_, number);
    return sqlite3_bind_text64(statement_, number, text->empty() ? "" : text->data(), text->size(),
                               nullptr, SQLITE_UTF8);
  }

  // A database that another process has locked is worth another try.
  absl::Status LastError() const {
    const bool passes = sqlite3_errcode(db_) == SQLITE_BUSY;
    return oncelog::MakeError(passes ? oncelog::Error::kUnavailable : oncelog::Error::kIo,
                              std::string("SQLite: ") + sqlite3_errmsg(db_));
  }

  sqlite3* db_;
  sqlite3_stmt* statement_ = nullptr;
  absl::Status prepared_;
  std::string result_;
};

}  // namespace sink

#endif  // ONCELOG_EXAMPLES_SINK_STATEMENT_H_
