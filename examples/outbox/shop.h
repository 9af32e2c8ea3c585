// An outbox by two-phase commit: an order's row in SQLite and its event in the log, both or
// neither.
//
// The log's transaction is prepared first, so that no crash or timeout can end it. SQLite's commit
// then decides: the row names the transaction, and whoever finds it prepared looks for that row.
#ifndef ONCELOG_EXAMPLES_OUTBOX_SHOP_H_
#define ONCELOG_EXAMPLES_OUTBOX_SHOP_H_

#include <oncelog/oncelog.h>
#include <sqlite3.h>

#include <cstdint>
#include <string>

#include "../errors.h"

namespace outbox {

// Runs one statement with the parameters ?1 and ?2, and tells whether it gave a row.
inline absl::StatusOr<bool> Sql(sqlite3* db, const char* sql, const std::string& text = "",
                                oncelog::TransactionId transaction = {}) {
  sqlite3_stmt* statement = nullptr;
  int code = sqlite3_prepare_v2(db, sql, -1, &statement, nullptr);
  if (code == SQLITE_OK) {
    sqlite3_bind_text64(statement, 1, text.data(), text.size(), nullptr, SQLITE_UTF8);
    sqlite3_bind_int64(statement, 2, static_cast<std::int64_t>(transaction));
    code = sqlite3_step(statement);
  }
  sqlite3_finalize(statement);
  if (code != SQLITE_ROW && code != SQLITE_DONE) return absl::AbortedError(sqlite3_errstr(code));
  return code == SQLITE_ROW;
}

// Run one at a time: a second would resolve the first one's transaction before its row is there.
// The database's commits must be durable: keep `PRAGMA synchronous` at FULL in WAL mode, and at
// EXTRA otherwise.
class Shop {
 public:
  Shop(oncelog::Log& log, sqlite3* db) : log_(log), transactions_(log.transactions()), db_(db) {}

  // Call it first, and again after any error.
  absl::Status Start() {
    TRY(Sql(db_, "CREATE TABLE IF NOT EXISTS orders (item PRIMARY KEY, event UNIQUE)").status());
    TRY(Sql(db_, "CREATE TABLE IF NOT EXISTS doubts (one PRIMARY KEY, count)").status());
    TRY(log_.EnsureTopic("orders"));
    const auto identity = transactions_.Init("shop");  // Aborts what was not yet prepared.
    TRY(identity.status());
    identity_ = *identity;
    for (const oncelog::TransactionInfo& open : transactions_.ListOpen()) {
      if (open.transactional_id == "shop") TRY(Resolve(open.id));
    }
    return CheckIdsAreNew();
  }

  absl::Status Order(const std::string& item) {
    const auto id = transactions_.Begin(identity_);
    TRY(id.status());
    TRY(transactions_.Append(*id, {"orders", 0}, 0, {{.value = item}}).status());
    TRY(transactions_.Prepare(*id));
    absl::Status status = Sql(db_, "INSERT INTO orders VALUES (?1, ?2)", item, *id).status();
    status.Update(status.ok() ? transactions_.Commit(*id) : Resolve(*id));
    return status;
  }

 private:
  // A log that was restored from a backup may issue ids again. An old row would then decide a new
  // transaction, and commit the event of an order that was refused.
  absl::Status CheckIdsAreNew() {
    const auto next = transactions_.Begin(identity_);
    TRY(next.status());
    TRY(transactions_.Abort(*next));
    const auto used = Sql(db_, "SELECT 1 FROM orders WHERE event >= ?2", "", *next);
    TRY(used.status());
    return *used ? absl::DataLossError("the log is older than the database") : absl::OkStatus();
  }

  // After a commit that failed or was cut off, a query proves nothing: a row that is missing may be
  // there after a crash, and one that is there may be gone. A later commit that succeeds makes what
  // the database shows final. Until one does, the transaction stays prepared.
  absl::Status Resolve(oncelog::TransactionId id) {
    TRY(Sql(db_,
            "INSERT INTO doubts VALUES (1, 1) ON CONFLICT (one) DO UPDATE SET count = count + 1")
            .status());
    const auto decided = Sql(db_, "SELECT 1 FROM orders WHERE event = ?2", "", id);
    TRY(decided.status());
    return *decided ? transactions_.Commit(id) : transactions_.Abort(id);
  }

  oncelog::Log& log_;
  oncelog::TransactionManager& transactions_;
  sqlite3* db_;
  oncelog::ProducerIdentity identity_;
};

}  // namespace outbox

#endif  // ONCELOG_EXAMPLES_OUTBOX_SHOP_H_
