// State on disk: random keys that expire, so that a given number are alive.
#include "state/state.h"

#ifdef ONCELOG_HAVE_DISK_STATE
#include "oncelog/disk_state.h"
#include "oncelog/inbox.h"
#include "stores/log_store.h"
#include "suite/measure.h"

namespace oncelog::bench {
namespace disk {
namespace {

using MakeStorage = std::shared_ptr<StateStorage> (*)(const std::filesystem::path&);

std::shared_ptr<StateStorage> OnRocksDb(const std::filesystem::path& directory) {
  return DiskState(directory);
}

// The log and the store each get a directory of their own.
class Site {
 public:
  Site(const Setting& setting, MakeStorage make)
      : store_(setting.directory / "store"),
        log(OpenLog({setting.directory / "log", setting.seconds, setting.smoke},
                    OptionsFor(setting, true))),
        storage(make(store_)) {}

  double StoreMegabytes() const {
    std::uintmax_t bytes = 0;
    std::error_code deleted_meanwhile;
    for (const auto& file : std::filesystem::recursive_directory_iterator(store_)) {
      const std::uintmax_t size = file.file_size(deleted_meanwhile);
      bytes += deleted_meanwhile ? 0 : size;
    }
    return Ratio(static_cast<std::int64_t>(bytes), kMB);
  }

 private:
  const std::filesystem::path store_;

 public:
  Log& log;
  const std::shared_ptr<StateStorage> storage;
};

// A record a millisecond, each with a new key that lives for as many milliseconds as there are to
// be keys. Nothing is closed afterwards: the process is about to be killed.
void Deduplicate(Site& site, std::int64_t keys, std::int64_t records,
                 const std::function<void(Offset)>& on_record) {
  Offset next = Must(site.log.WatermarksOf({"in", 0})).end;
  for (RecordBatch batch; records > 0; batch.Clear()) {
    for (; records > 0 && batch.size() < 10'000; --records, ++next) {
      batch.Add({.key = Uuid(next), .timestamp = Timestamp(Duration(next))});
    }
    Must(site.log.Append({"in", 0}, batch));
  }
  const auto handle = [&](const StoredRecord& record, Context& context) {
    on_record(record.offset);
    Require(!context.Get(*record.key), "a new key was found");
    if (record.offset % 1000 == 0 && record.offset > keys) {
      Require(
          context.Get(Uuid(record.offset - keys + 1)) && !context.Get(Uuid(record.offset - keys)),
          "a key expired at the wrong time");
    }
    return context.PutFor(*record.key, "sixteen bytes...", Duration(keys));
  };
  const ProcessorOptions options = {.group = "g",
                                    .transactional_id = "p",
                                    .inputs = {"in"},
                                    .state_topic = "state",
                                    .time = TimeSource::kRecords,
                                    .storage = site.storage};
  Must(Must(Processor::Create(site.log, options, handle)).release()->RunUntilIdle());
}

Figures MeasureProcessor(const Setting& setting, std::int64_t keys, MakeStorage make) {
  const std::int64_t expiring = setting.Size(kMB);
  Figures figures = InChild([&]() -> Figures {
    HeapWatch heap;
    Site site(setting, make);
    Must(site.log.CreateTopic("in"));
    double start = 0;
    std::int64_t written = 0;
    Deduplicate(site, keys, keys + expiring, [&](Offset offset) {
      if (offset != keys) return;
      start = Now();
      written = ProcNumber("/proc/self/io", "write_bytes:");
    });
    return {{"rate", PerSecond(expiring, Now() - start)},
            {"written", Ratio(ProcNumber("/proc/self/io", "write_bytes:") - written, expiring)},
            {"store", site.StoreMegabytes()},
            {"heap", heap.PeakMegabytes()}};
  });
  Require(!figures.empty(), "the first life failed");
  HeapWatch heap;
  const double start = Now();
  Site site(setting, make);
  Deduplicate(site, keys, 1000,
              [&](Offset /*offset*/) { figures.emplace("restart", Now() - start); });
  figures["heap"] = std::max(figures["heap"], heap.PeakMegabytes());
  return figures;
}

Figures MeasureInbox(const Setting& setting, std::int64_t keys) {
  const auto answer = [](Context& /*context*/) { return "paid"; };
  const auto open = [](Site& site) {
    return Must(Inbox::Open(site.log, {.name = "n", .storage = site.storage})).release();
  };
  Figures figures = InChild([&]() -> Figures {
    HeapWatch heap;
    Site site(setting, OnRocksDb);
    Inbox* const inbox = open(site);
    const double start = Now();
    for (std::int64_t i = keys; i-- > 0;) {
      if (i % 16'384 == 0) Must(inbox->Handle(Uuid(i), "", answer));
      if (i % 16'384 != 0)
        inbox->HandleAsync(Uuid(i), "", answer, [](auto got) { Must(got.status()); });
    }
    return {{"rate", PerSecond(keys, Now() - start)}, {"heap", heap.PeakMegabytes()}};
  });
  Require(!figures.empty(), "the first life failed");
  const double start = Now();
  Site site(setting, OnRocksDb);
  Inbox* const inbox = open(site);
  Require(!Must(inbox->Handle(Uuid(keys), "", answer)).duplicate, "a new key was found");
  figures["restart"] = Now() - start;
  for (std::int64_t i = 0; i < keys; i += 997) {
    Require(Must(inbox->Handle(Uuid(i), "", answer)).duplicate, "a key was forgotten");
  }
  return figures;
}

void AddRows(Section& section, std::int64_t keys, const std::string& count) {
  const std::string name = "disk" + std::to_string(keys / kMB) + "m/";
  const int rounds = keys > kMB ? 1 : 3;
  const auto add_processor = [&](const char* trial, const char* label, MakeStorage make) {
    const auto run = [=](const Setting& s) { return MeasureProcessor(s, s.Size(keys), make); };
    return section.Add({name + trial, run, rounds}, label);
  };
  const auto add_bounds = [&](const Source& source) {
    section.rows.push_back({"Its heap", "MB", Figure(source, "heap"), {}, {Target::kUnder, 256}});
    section.rows.push_back({"From a restart after SIGKILL to the first",
                            "s",
                            Figure(source, "restart"),
                            {},
                            {Target::kUnder, 1}});
  };
  const Source ours = add_processor("rocksdb", "oncelog", OnRocksDb);
  std::vector<Row> rows = {{"Processor, " + count + " keys on disk", "records/s", ours},
                           {"Written for each, the log included", "bytes", Figure(ours, "written")},
                           {"The store", "MB", Figure(ours, "store")}};
#ifdef ONCELOG_HAVE_LMDB
  const Source lmdb = add_processor("lmdb", "on LMDB", LmdbState);
  for (Row& row : rows) row.others = {Figure(lmdb, row.ours.figure)};
#endif
  section.rows.insert(section.rows.end(), rows.begin(), rows.end());
  add_bounds(ours);
  const Source inbox = section.Add(
      {name + "inbox", [=](const Setting& s) { return MeasureInbox(s, s.Size(keys)); }, rounds});
  section.rows.push_back({"Inbox, " + count + " keys on disk", "requests/s", inbox});
  add_bounds(inbox);
}

}  // namespace
}  // namespace disk

void AddDiskState(Section& section) {
  disk::AddRows(section, kMB, "1,000,000");
  disk::AddRows(section, 10 * kMB, "10,000,000");
}

}  // namespace oncelog::bench
#else
void oncelog::bench::AddDiskState(Section& /*section*/) {}
#endif
