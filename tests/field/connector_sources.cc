// Sources that copy a table, a binlog and a file into the log.
#include <cstddef>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "field/case.h"
#include "field/connector_bugs.h"
#include "oncelog/crash_point.h"
#include "oncelog/oncelog.h"

namespace oncelog::field::connectors {
namespace {

// Commits one record together with the place in the source that comes after it.
absl::Status SendWithPlace(Producer& producer, std::string_view topic, std::string_view value,
                           std::string_view place) {
  RETURN_IF_ERROR(producer.BeginTransaction());
  RETURN_IF_ERROR(producer.Send(topic, {.value = value}));
  RETURN_IF_ERROR(producer.SetBookmark("place", place));
  return producer.CommitTransaction();
}

// ---- Kafka Connect's JDBC source: https://github.com/confluentinc/kafka-connect-jdbc/issues/27
//
// The source asks for rows above the last id that it copied, as if rows were committed in the order
// of their ids. Row 2 is inserted, row 3 is inserted and committed, the source copies row 3, and
// only then is row 2 committed: no query ever finds it. Mended, the source stays below the oldest
// insert that is still in flight.

struct OrderRow {
  std::string item;
  bool committed = false;
};
using OrderTable = std::map<int, OrderRow>;  // By id.

std::optional<int> NextOrderId(const OrderTable& table, int last_id, bool mended) {
  for (auto row = table.upper_bound(last_id); row != table.end(); ++row) {
    if (row->second.committed) return row->first;
    if (mended) break;
  }
  return std::nullopt;
}

absl::Status CopyOrders(Log& log, const OrderTable& table, bool mended) {
  ASSIGN_OR_RETURN(const auto producer, log.NewProducer({.transactional_id = "jdbc-source"}));
  RETURN_IF_ERROR(producer->InitTransactions());
  ASSIGN_OR_RETURN(const auto place, log.Bookmark("place"));
  int last_id = std::stoi(place.value_or("0"));
  while (const std::optional<int> id = NextOrderId(table, last_id, mended)) {
    RETURN_IF_ERROR(SendWithPlace(*producer, "orders", table.at(*id).item, std::to_string(*id)));
    last_id = *id;
  }
  return absl::OkStatus();
}

// ---- Debezium's MySQL source: https://github.com/debezium/debezium/pull/709
//
// A place in the binlog is a position to read from and a count of events to skip there. A statement
// outside any transaction moves the position, but leaves the count of the transaction before it. If
// the source restarts with that statement as its last record, it skips events that it never sent.
// Mended, the count is reset whenever the position moves.

struct BinlogEvent {
  enum class Kind { kBegin, kRow, kStatement };
  Kind kind;
  std::string text;  // For kBegin, the table that the transaction's rows belong to.
};

struct BinlogPlace {
  std::size_t position = 0;  // Never inside a transaction, whose rows need its first event.
  std::size_t skip = 0;
};

absl::Status CopyBinlog(Log& log, const std::vector<BinlogEvent>& binlog, bool mended) {
  ASSIGN_OR_RETURN(const auto producer, log.NewProducer({.transactional_id = "binlog-source"}));
  RETURN_IF_ERROR(producer->InitTransactions());
  ASSIGN_OR_RETURN(const auto stored, log.Bookmark("place"));
  BinlogPlace place;
  if (stored) std::istringstream(*stored) >> place.position >> place.skip;
  const auto send = [&](const std::string& change) {
    return SendWithPlace(*producer, "changes", change,
                         absl::StrCat(place.position, " ", place.skip));
  };

  const std::size_t first_unsent = place.position + place.skip;
  std::string table;
  for (std::size_t i = place.position; i < binlog.size(); ++i) {
    const BinlogEvent& event = binlog[i];
    if (event.kind == BinlogEvent::Kind::kBegin) table = event.text;
    if (i < first_unsent) continue;
    switch (event.kind) {
      case BinlogEvent::Kind::kBegin:
        place = {.position = i, .skip = 1};
        break;
      case BinlogEvent::Kind::kRow:
        ++place.skip;
        RETURN_IF_ERROR(send(absl::StrCat(table, ": ", event.text)));
        break;
      case BinlogEvent::Kind::kStatement:
        place.position = i + 1;
        if (mended) place.skip = 0;
        RETURN_IF_ERROR(send(event.text));
        break;
    }
  }
  return absl::OkStatus();
}

// ---- Vector's Kafka source: https://github.com/vectordotdev/vector/pull/25130
//
// Each delivery that succeeds moves the checkpoint past itself, whatever became of earlier ones.
// Here the source is a file. One line's append fails, a later line's succeeds, and the restart
// begins after both. Mended, the checkpoint stops at the first failure.

struct TailedLine {
  std::string topic;
  std::string text;
};

struct TailedFile {
  std::vector<TailedLine> lines;
  std::size_t checkpoint = 0;  // The line to start from.
};

std::future<absl::Status> ShipLine(Log& log, ProducerIdentity producer, Sequence sequence,
                                   const TailedLine& line) {
  std::promise<absl::Status> promise;
  std::future<absl::Status> ack = promise.get_future();
  log.AppendAsync(producer, {line.topic, 0}, sequence, {{.value = line.text}},
                  [done = std::move(promise)](const absl::StatusOr<Appended>& result) mutable {
                    done.set_value(result.status());
                  });
  return ack;
}

absl::Status ShipFile(Log& log, TailedFile& file, bool mended) {
  ASSIGN_OR_RETURN(const ProducerIdentity producer, log.InitProducer("shipper"));
  const std::size_t start = file.checkpoint;
  // A line's sequence follows from the file alone, so one that is sent again is stored once.
  std::map<std::string, Sequence> sequences;
  std::map<std::size_t, std::future<absl::Status>> acks;  // By line.
  for (std::size_t i = 0; i < file.lines.size(); ++i) {
    const Sequence sequence = sequences[file.lines[i].topic]++;
    if (i >= start) acks[i] = ShipLine(log, producer, sequence, file.lines[i]);
  }
  RETURN_IF_ERROR(log.Sync());

  absl::Status first_error;
  for (auto& [line, ack] : acks) {
    const absl::Status delivery = ack.get();
    first_error.Update(delivery);
    if (mended ? first_error.ok() : delivery.ok()) {
      RETURN_IF_ERROR(CrashPoint("before the checkpoint"));
      file.checkpoint = line + 1;
    }
  }
  return first_error;
}

}  // namespace

Case CursorPassesUncommittedRow(bool mended) {
  const auto table = std::make_shared<OrderTable>();
  const auto insert = [table](int id, const std::string& item) {
    return [=](Log&) {
      (*table)[id] = {.item = item};
      return absl::OkStatus();
    };
  };
  const auto commit = [table](int id) {
    return [=](Log&) {
      table->at(id).committed = true;
      return absl::OkStatus();
    };
  };
  Case app;
  app.scenario.setup = [table](Log& log) {
    *table = {{1, {.item = "tea", .committed = true}}};
    return log.CreateTopic("orders");
  };
  app.scenario.app = [=](Log& log) { return CopyOrders(log, *table, mended); };
  app.scenario.verify = [](Log& log) { return ExpectTopic(log, "orders", {"tea", "jam", "rye"}); };
  app.scenario.meanwhile = {insert(2, "jam"), insert(3, "rye"), commit(3), commit(2)};
  return app;
}

Case SkipCountOutlivesItsPosition(bool mended) {
  using enum BinlogEvent::Kind;
  const std::vector<BinlogEvent> binlog = {
      {kBegin, "users"},  {kRow, "ann"}, {kRow, "bob"}, {kStatement, "create orders"},
      {kBegin, "orders"}, {kRow, "tea"}, {kRow, "jam"}, {kRow, "rye"},
  };
  Case app;
  app.scenario.setup = [](Log& log) { return log.CreateTopic("changes"); };
  app.scenario.app = [=](Log& log) { return CopyBinlog(log, binlog, mended); };
  app.scenario.verify = [](Log& log) {
    return ExpectTopic(
        log, "changes",
        {"users: ann", "users: bob", "create orders", "orders: tea", "orders: jam", "orders: rye"});
  };
  return app;
}

Case LaterAckCoversFailedLine(bool mended) {
  const auto file = std::make_shared<TailedFile>();
  Case app;
  app.scenario.setup = [file](Log& log) {
    *file = {.lines = {{"access", "GET /"},
                       {"audit", "ann logs in"},
                       {"access", "GET /cart"},
                       {"audit", "ann pays"}}};
    RETURN_IF_ERROR(log.CreateTopic("access"));
    return log.CreateTopic("audit");
  };
  app.scenario.app = [=](Log& log) { return ShipFile(log, *file, mended); };
  app.scenario.verify = [](Log& log) {
    RETURN_IF_ERROR(ExpectTopic(log, "access", {"GET /", "GET /cart"}));
    return ExpectTopic(log, "audit", {"ann logs in", "ann pays"});
  };
  app.options.late_callbacks = true;
  return app;
}

}  // namespace oncelog::field::connectors
