// Correct apps that work with a database. Each method of a database here stands for one of its
// transactions: atomic, and durable when it returns.
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "field/correct_apps.h"
#include "oncelog/crash_point.h"

namespace oncelog::field::correct {

// ---- OutboxRelay
//
// Publishes the rows of an outbox table while a web shop inserts more, and then deletes them.
//
// The last row's id is a bookmark that commits with the records, and is read only after
// InitTransactions(). Ids rise in the order of the database's commits, so no row turns up behind
// the bookmark. Rows are deleted only up to a committed bookmark, which is safe for a zombie too.
namespace {

class OutboxTable {
 public:
  using Rows = std::map<int, std::string>;

  void Insert(std::string event) { rows_[++last_id_] = std::move(event); }
  void DeleteThrough(int id) { rows_.erase(rows_.begin(), rows_.upper_bound(id)); }
  bool empty() const { return rows_.empty(); }

  Rows SelectPageAfter(int id) const {
    Rows page;
    for (auto row = rows_.upper_bound(id); row != rows_.end() && page.size() < 2; ++row) {
      page.insert(*row);
    }
    return page;
  }

 private:
  Rows rows_;
  int last_id_ = 0;
};

absl::Status RelayOutbox(Log& log, OutboxTable& outbox) {
  ASSIGN_OR_RETURN(const auto producer, log.NewProducer({.transactional_id = "relay"}));
  RETURN_IF_ERROR(producer->InitTransactions());
  ASSIGN_OR_RETURN(const auto bookmark, log.Bookmark("outbox"));
  int published = std::stoi(bookmark.value_or("0"));
  while (true) {
    RETURN_IF_ERROR(CrashPoint("before deleting published rows"));
    outbox.DeleteThrough(published);
    RETURN_IF_ERROR(CrashPoint("before selecting rows"));
    const OutboxTable::Rows page = outbox.SelectPageAfter(published);
    if (page.empty()) return absl::OkStatus();

    RETURN_IF_ERROR(producer->BeginTransaction());
    for (const auto& [id, event] : page) {
      RETURN_IF_ERROR(producer->Send("events", {.key = std::to_string(id), .value = event}));
    }
    const int last = page.rbegin()->first;
    RETURN_IF_ERROR(producer->SetBookmark("outbox", std::to_string(last)));
    absl::Status status = producer->CommitTransaction();
    for (int retry = 0; retry < 3 && RemedyFor(status) == Remedy::kRetry; ++retry) {
      status = producer->CommitTransaction();
    }
    RETURN_IF_ERROR(status);
    published = last;
  }
}

}  // namespace

Case OutboxRelay() {
  const auto outbox = std::make_shared<OutboxTable>();
  const auto setup = [outbox](Log& log) {
    *outbox = {};
    for (const char* event : {"placed", "paid", "packed"}) outbox->Insert(event);
    return log.CreateTopic("events");
  };
  const auto insert = [outbox](const char* event) {
    return [outbox, event](Log&) {
      outbox->Insert(event);
      return absl::OkStatus();
    };
  };
  const auto app = [outbox](Log& log) { return RelayOutbox(log, *outbox); };
  const auto verify = [outbox](Log& log) {
    if (!outbox->empty()) return absl::InternalError("rows are left in the outbox");
    return ExpectValues(log, "events", {"placed", "paid", "packed", "shipped", "delivered"});
  };
  return {.scenario = {.setup = setup,
                       .app = app,
                       .verify = verify,
                       .meanwhile = {insert("shipped"), insert("delivered")}}};
}

// ---- LedgerSink
//
// Adds postings to the balances in a database, with Log::Read() and neither a group nor a producer.
// Its log acknowledges before it syncs.
//
// Each partition's offset is stored with the balances, by compare-and-set, so of two instances that
// read the same postings only one applies them. Sync() comes before each such commit, so a power
// cut cannot leave the log behind the database.
namespace {

class LedgerDatabase {
 public:
  Offset NextOffset(int partition) { return offsets_[partition]; }
  const Amounts& balances() const { return balances_; }

  // Does nothing if the partition's offset is no longer `from`.
  void Apply(int partition, Offset from, Offset to, const Amounts& changes) {
    if (offsets_[partition] != from) return;
    offsets_[partition] = to;
    for (const auto& [account, change] : changes) balances_[account] += change;
  }

 private:
  std::map<int, Offset> offsets_;
  Amounts balances_;
};

// Returns whether there was anything to read.
absl::StatusOr<bool> SinkSomePostings(Log& log, int partition, LedgerDatabase& ledger) {
  const Offset from = ledger.NextOffset(partition);
  Records postings;
  ASSIGN_OR_RETURN(const Offset to,
                   log.Read({"postings", partition}, from, postings, {.max_records = 2}));
  if (to == from) return false;
  Amounts changes;
  for (const StoredRecord& posting : postings) {
    changes[KeyText(posting)] += std::stoi(ValueText(posting));
  }
  RETURN_IF_ERROR(log.Sync());
  RETURN_IF_ERROR(CrashPoint("before the database's commit"));
  ledger.Apply(partition, from, to, changes);
  RETURN_IF_ERROR(CrashPoint("after the database's commit"));
  return true;
}

absl::Status SinkAllPostings(Log& log, LedgerDatabase& ledger) {
  ASSIGN_OR_RETURN(const TopicOptions topic, log.OptionsOf("postings"));
  for (bool busy = true; busy;) {
    busy = false;
    for (int partition = 0; partition < topic.partitions; ++partition) {
      ASSIGN_OR_RETURN(const bool read_some, SinkSomePostings(log, partition, ledger));
      busy = busy || read_some;
    }
  }
  return absl::OkStatus();
}

absl::Status PostDurably(Log& log, const std::vector<harness::Message>& postings) {
  RETURN_IF_ERROR(harness::Feed(log, "postings", postings, {.partitions = 2}));
  return log.Sync();
}

}  // namespace

Case LedgerSink() {
  const auto ledger = std::make_shared<LedgerDatabase>();
  const auto setup = [ledger](Log& log) {
    *ledger = {};
    return PostDurably(log,
                       {{"ann", "100"}, {"bob", "50"}, {"ann", "-30"}, {"kim", "8"}, {"ann", "1"}});
  };
  const auto post_more = [](Log& log) { return PostDurably(log, {{"bob", "-5"}, {"kim", "2"}}); };
  const auto app = [ledger](Log& log) { return SinkAllPostings(log, *ledger); };
  const auto verify = [ledger](Log&) {
    return ExpectAmounts(ledger->balances(), {{"ann", 71}, {"bob", 45}, {"kim", 10}});
  };
  const LogOptions fast = {.durability = Durability::kProcessKill, .segment_bytes = 64 << 10};
  return {.scenario = {.setup = setup, .app = app, .verify = verify, .meanwhile = {post_more}},
          .options = {.log = fast}};
}

// ---- TwoPhaseBoxOffice
//
// Sells seats. The answer and the request's offset are prepared in the log, the database takes the
// seat and records the verdict, and the log follows that verdict.
//
// A transaction's first verdict stands. A new instance fences the old one, and then proposes to
// abort whatever is prepared. So a zombie's sale is either recorded by then, and gets committed, or
// is refused by the database. Offsets and seats are read only after that.
namespace {

class SeatDatabase {
 public:
  explicit SeatDatabase(Amounts seats = {}) : seats_(std::move(seats)) {}
  const Amounts& seats() const { return seats_; }

  // Each returns the verdict that stands: true to commit.
  bool ProposeCommit(TransactionId id, const std::string& show, int seats_taken) {
    const auto [verdict, first] = verdicts_.try_emplace(id, true);
    if (first) seats_[show] -= seats_taken;
    return verdict->second;
  }
  bool ProposeAbort(TransactionId id) { return verdicts_.try_emplace(id, false).first->second; }

 private:
  Amounts seats_;
  std::map<TransactionId, bool> verdicts_;
};

class BoxOffice {
 public:
  BoxOffice(Log& log, SeatDatabase& database)
      : log_(log), transactions_(log.transactions()), database_(database) {}

  absl::Status Run() {
    ASSIGN_OR_RETURN(identity_, transactions_.Init(kName));
    RETURN_IF_ERROR(SettlePrepared());
    ASSIGN_OR_RETURN(Offsets offsets, transactions_.StableOffsets(kName));
    Offset next = offsets[requests_];
    Records requests;
    do {
      ASSIGN_OR_RETURN(next, log_.Read(requests_, next, requests));
      for (const StoredRecord& request : requests) RETURN_IF_ERROR(Sell(request));
    } while (!requests.empty());
    return absl::OkStatus();
  }

 private:
  static constexpr char kName[] = "box-office";

  absl::Status SettlePrepared() {
    for (const TransactionInfo& open : transactions_.ListOpen()) {
      if (open.transactional_id != kName || open.state != TransactionState::kPrepared) continue;
      RETURN_IF_ERROR(CrashPoint("before settling a transaction in doubt"));
      const bool commit = database_.ProposeAbort(open.id);
      RETURN_IF_ERROR(commit ? transactions_.Commit(open.id) : transactions_.Abort(open.id));
    }
    return absl::OkStatus();
  }

  absl::Status Sell(const StoredRecord& request) {
    ASSIGN_OR_RETURN(const TransactionId id, transactions_.Begin(identity_));
    const std::string show = ValueText(request);
    const bool available = database_.seats().at(show) > 0;
    const std::string answer = KeyText(request) + (available ? " sees " : " misses ") + show;
    RETURN_IF_ERROR(transactions_.Append(id, {"answers", 0}, 0, {{.value = answer}}).status());
    RETURN_IF_ERROR(transactions_.AddOffsets(id, kName, {{requests_, request.offset + 1}}));
    RETURN_IF_ERROR(transactions_.Prepare(id));

    RETURN_IF_ERROR(CrashPoint("prepared, with no verdict"));
    if (!database_.ProposeCommit(id, show, available ? 1 : 0)) {
      return MakeError(Error::kFenced, "a newer box office has called off this sale");
    }
    RETURN_IF_ERROR(CrashPoint("decided, and not committed"));
    return transactions_.Commit(id);
  }

  const TopicPartition requests_ = {"requests", 0};
  Log& log_;
  TransactionManager& transactions_;
  SeatDatabase& database_;
  ProducerIdentity identity_;
};

}  // namespace

Case TwoPhaseBoxOffice() {
  const auto database = std::make_shared<SeatDatabase>();
  const auto setup = [database](Log& log) {
    *database = SeatDatabase({{"Hamlet", 1}, {"Tosca", 5}});
    RETURN_IF_ERROR(log.CreateTopic("answers"));
    return harness::Feed(log, "requests", {{"ann", "Hamlet"}, {"bob", "Tosca"}, {"eve", "Hamlet"}});
  };
  const auto app = [database](Log& log) { return BoxOffice(log, *database).Run(); };
  const auto verify = [database](Log& log) {
    RETURN_IF_ERROR(ExpectAmounts(database->seats(), {{"Hamlet", 0}, {"Tosca", 4}}));
    return ExpectValues(log, "answers", {"ann sees Hamlet", "bob sees Tosca", "eve misses Hamlet"});
  };
  return {.scenario = {.setup = setup, .app = app, .verify = verify}};
}

}  // namespace oncelog::field::correct
