// Durable requests: each has a random idempotency key, changes a balance and stores two events.
#include <array>
#include <atomic>
#include <numeric>
#include <optional>

#include "oncelog/inbox.h"
#include "state/state.h"
#include "stores/group_commit.h"
#include "stores/log_store.h"
#include "suite/measure.h"

#ifdef ONCELOG_HAVE_SQLITE3
#include "stores/sqlite.h"
#endif

namespace oncelog::bench {
namespace requests {
namespace {

constexpr std::int64_t kAccounts = 10'000;
constexpr double kBursts = 5;
constexpr std::int64_t kInFlight = 16'384;

std::int64_t AccountOf(std::int64_t number) { return number * 7919 % kAccounts; }
std::string_view EventOf(std::int64_t number) { return *kPayload.Batch(number, 1)[0].value; }

class OnInbox {
 public:
  explicit OnInbox(const Setting& setting, Duration remember = std::chrono::hours(24))
      : log_(OpenLog(setting, OptionsFor(setting, true))) {
    for (const char* topic : {"debits", "credits"}) Must(log_.CreateTopic(topic));
    inbox_ = Must(Inbox::Open(log_, {.name = "bank", .remember = remember}));
  }

  void Call(int /*thread*/, std::int64_t number) {
    Require(!Must(inbox_->Handle(Uuid(number), EventOf(number), HandlerOf(number))).duplicate,
            "a new request was taken for a retry");
  }

  // One thread, which waits only while too many are under way.
  void CallAsync(std::int64_t from, std::int64_t to) {
    const auto await = [&](std::int64_t count) {
      for (std::int64_t seen = 0; (seen = answered_) < count;) answered_.wait(seen);
    };
    const auto done = [this](absl::StatusOr<Answer> answer) {
      Require(!Must(std::move(answer)).duplicate, "a new request was taken for a retry");
      if (++answered_ % 1024 == 0 || answered_ == last_) answered_.notify_one();
    };
    last_ = to;
    for (std::int64_t number = from; number < to; ++number) {
      await(number - kInFlight);
      inbox_->HandleAsync(Uuid(number), EventOf(number), HandlerOf(number), done);
    }
    await(to);
  }

  void Verify(std::int64_t count) {
    std::int64_t sum = 0;
    for (std::int64_t i = 0; i < kAccounts; ++i) {
      sum += std::stoll(Must(inbox_->Get(std::to_string(i))).value_or("0"));
    }
    Require(sum == count, "the balances are wrong");
    for (const char* topic : {"debits", "credits"}) {
      Require(ReadPartition(log_, {topic, 0}).records == count, "the events are wrong");
    }
  }

 private:
  static Inbox::Handler HandlerOf(std::int64_t number) {
    return [number](Context& context) {
      const std::string account = std::to_string(AccountOf(number));
      std::string balance = std::to_string(std::stoll(context.Get(account).value_or("0")) + 1);
      Must(context.Put(account, balance));
      Must(context.Send("debits", {account, EventOf(number)}));
      Must(context.Send("credits", {account, EventOf(number)}));
      return balance;
    };
  }

  Log& log_;
  std::unique_ptr<Inbox> inbox_;
  std::atomic<std::int64_t> answered_ = 0;
  std::atomic<std::int64_t> last_ = 0;
};

#ifdef ONCELOG_HAVE_SQLITE3
// It stores when each key expires, and is spared the index that would find those keys.
class OnSqlite {
 public:
  explicit OnSqlite(const Setting& setting) : db_(setting.directory, true) {
    db_.Execute(
        "CREATE TABLE requests (key BLOB PRIMARY KEY, hash, answer, due) WITHOUT ROWID;"
        "CREATE TABLE balances (account INTEGER PRIMARY KEY, cents);"
        "CREATE TABLE debits (account, event); CREATE TABLE credits (account, event)");
    begin_ = db_.Compile("BEGIN");
    commit_ = db_.Compile("COMMIT");
    recall_ = db_.Compile("SELECT hash FROM requests WHERE key = ?1");
    read_ = db_.Compile("SELECT cents FROM balances WHERE account = ?1");
    write_ = db_.Compile("REPLACE INTO balances VALUES (?1, ?2)");
    remember_ = db_.Compile("INSERT INTO requests VALUES (?1, ?2, ?3, unixepoch() + 86400)");
    events_ = {db_.Compile("INSERT INTO debits VALUES (?1, ?2)"),
               db_.Compile("INSERT INTO credits VALUES (?1, ?2)")};
  }

  void Call(int thread, std::int64_t number) {
    numbers_.at(thread) = number;
    group_.Join(thread, [&](absl::Span<const int> members) {
      db_.Run(begin_);
      for (const int member : members) Handle(numbers_[member]);
      db_.Run(commit_);
    });
  }

  void CallInBatches(std::int64_t count, std::int64_t batch) {
    for (std::int64_t number = 0; number < count;) {
      db_.Run(begin_);
      for (const std::int64_t end = std::min(number + batch, count); number < end;)
        Handle(number++);
      db_.Run(commit_);
    }
  }

  void Verify(std::int64_t count) {
    for (const char* sum : {"sum(cents) FROM balances", "count(*) FROM debits"}) {
      Require(Number(db_.Compile(std::string("SELECT ") + sum)) == count, "the tables are wrong");
    }
  }

 private:
  static std::optional<std::int64_t> Number(sqlite3_stmt* query) {
    const bool found = sqlite3_step(query) == SQLITE_ROW;
    const std::int64_t number = found ? sqlite3_column_int64(query, 0) : 0;
    sqlite3_reset(query);
    return found ? std::optional(number) : std::nullopt;
  }

  void Handle(std::int64_t number) {
    const std::string key = Uuid(number);
    const std::string_view event = EventOf(number);
    sqlite3_bind_blob64(recall_, 1, key.data(), key.size(), SQLITE_STATIC);
    Require(!Number(recall_), "a new request was taken for a retry");
    for (sqlite3_stmt* each : {read_, write_, events_[0], events_[1]}) {
      sqlite3_bind_int64(each, 1, AccountOf(number));
    }
    const std::int64_t balance = Number(read_).value_or(0) + 1;
    sqlite3_bind_int64(write_, 2, balance);
    db_.Run(write_);
    for (sqlite3_stmt* insert : events_) {
      sqlite3_bind_blob64(insert, 2, event.data(), event.size(), SQLITE_STATIC);
      db_.Run(insert);
    }
    sqlite3_bind_blob64(remember_, 1, key.data(), key.size(), SQLITE_STATIC);
    sqlite3_bind_int64(remember_, 2,
                       static_cast<sqlite3_int64>(std::hash<std::string_view>()(event)));
    sqlite3_bind_int64(remember_, 3, balance);
    db_.Run(remember_);
  }

  SqliteConnection db_;
  sqlite3_stmt* begin_;
  sqlite3_stmt* commit_;
  sqlite3_stmt* recall_;
  sqlite3_stmt* read_;
  sqlite3_stmt* write_;
  sqlite3_stmt* remember_;
  std::array<sqlite3_stmt*, 2> events_ = {};
  GroupCommit group_;
  std::array<std::int64_t, 64> numbers_ = {};
};
#endif

template <typename Service>
Trial Blocking(const std::string& name, int threads) {
  const auto run = [=](const Setting& setting) -> Figures {
    Service service(setting);
    const Driven driven = Drive(
        threads, kBursts * setting.seconds, kGB,
        [&](int thread, std::int64_t call) { service.Call(thread, call * threads + thread); });
    const std::int64_t calls = std::reduce(driven.calls.begin(), driven.calls.end());
    service.Verify(calls);
    return {{"rate", PerSecond(calls, driven.seconds)}};
  };
  return {"requests" + std::to_string(threads) + "/" + name, run};
}

template <typename Service, typename Work>
Trial Counted(const std::string& name, std::int64_t full, Work work) {
  const auto run = [=](const Setting& setting) -> Figures {
    Service service(setting);
    const double start = Now();
    work(service, setting.Size(full));
    const double seconds = Now() - start;
    service.Verify(setting.Size(full));
    return {{"rate", PerSecond(setting.Size(full), seconds)}};
  };
  return {"async" + std::to_string(full / 1000) + "k/" + name, run, full > kMB ? 1 : 5};
}

// The peaks of each half of a run that is ten times as long as its keys are remembered.
Figures MeasureLevelling(const Setting& setting) {
  const double remember = kBursts * setting.seconds;
  OnInbox inbox(setting, Duration(static_cast<int>(1000 * remember)));
  Figures figures;
  std::int64_t count = 0;
  for (const char* half : {"early", "late"}) {
    HeapWatch heap;
    for (const double end = Now() + 5 * remember; Now() < end; count += setting.Size(100'000)) {
      inbox.CallAsync(count, count + setting.Size(100'000));
    }
    figures[half] = heap.PeakMegabytes();
  }
  inbox.Verify(count);
  figures["rate"] = PerSecond(count, 10 * remember);
  return figures;
}

void AddRows(Section& section) {
  for (const auto& [threads, times] : {std::pair(1, 1.2), std::pair(64, 2.0)}) {
    Row row = {threads == 1 ? "Durable requests, 1 thread" : "Durable requests, 64 threads",
               "requests/s",
               section.Add(Blocking<OnInbox>("oncelog", threads)),
               {},
               {Target::kRatioAtLeast, times}};
#ifdef ONCELOG_HAVE_SQLITE3
    row.others = {section.Add(Blocking<OnSqlite>("sqlite", threads), "SQLite, group commit")};
#endif
    section.rows.push_back(row);
  }
  for (const std::int64_t count : {300'000, 3'000'000}) {
    const auto post = [](OnInbox& inbox, std::int64_t size) { inbox.CallAsync(0, size); };
    Row row = {count < kMB ? "HandleAsync, 300,000 requests" : "HandleAsync, 3,000,000 requests",
               "requests/s",
               section.Add(Counted<OnInbox>("oncelog", count, post)),
               {},
               {Target::kAtLeast, 300'000}};
#ifdef ONCELOG_HAVE_SQLITE3
    const auto batch = [](OnSqlite& db, std::int64_t size) { db.CallInBatches(size, kInFlight); };
    row.others = {section.Add(Counted<OnSqlite>("sqlite", count, batch), "SQLite, batched")};
#endif
    section.rows.push_back(row);
  }
  const Source steady = section.Add({"expiring/oncelog", MeasureLevelling, 1}, "first half");
  section.rows.push_back({"HandleAsync while keys expire", "requests/s", steady});
  section.rows.push_back({"Its heap in the second half",
                          "MB",
                          Figure(steady, "late"),
                          {Figure(steady, "early")},
                          {Target::kRatioUnder, 1.5}});
}

}  // namespace
}  // namespace requests

void AddRequests(Section& section) { requests::AddRows(section); }

}  // namespace oncelog::bench
