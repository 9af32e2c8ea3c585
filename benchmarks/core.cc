// oncelog against the embedded alternatives, on the same jobs at the same durability.
#include "sections.h"
#include "stores/log_store.h"
#include "stores/peer.h"

namespace oncelog::bench {
namespace {

using TrialMaker = std::function<Trial(std::string, StoreFactory)>;

// Completes the row with a trial for oncelog, for each peer and for the limit.
void AddContest(Section& section, const std::string& name, Row row, bool concurrent,
                const TrialMaker& make) {
  row.ours = section.Add(make(name + "/oncelog", OnLog()));
  for (const PeerKind& kind : Databases()) {
    for (const bool group : {false, true}) {
      if (group && !concurrent) continue;
      const std::string trial = name + '/' + kind.name + (group ? "-group" : "");
      if (kind.open != nullptr) section.Add(make(trial, OnPeer(kind, {.group_commit = group})));
      row.others.push_back({trial, kind.label + (group ? ", group commit" : "")});
    }
  }
  const PeerKind limit = SystemCalls();
  row.limit = section.Add(make(name + '/' + limit.name, OnPeer(limit, {.group_commit = true})),
                          limit.label);
  section.rows.push_back(std::move(row));
}

std::string Threads(int count) {
  return std::to_string(count) + (count == 1 ? " thread" : " threads");
}

}  // namespace

Section CoreSection() {
  Section section{.name = "core"};
  const auto writes = [&](const std::string& name, const std::string& title, double times,
                          const Workload& workload) {
    const char* unit = workload.transaction ? "commits/s" : "records/s";
    AddContest(section, name,
               {.title = title, .unit = unit, .target = {Target::kRatioAtLeast, times}},
               workload.writers > 1, [&](std::string trial, StoreFactory factory) {
                 return WriteTrial(std::move(trial), workload, std::move(factory));
               });
  };
  writes("append1", "Append 1 record, kProcessKill", 6, {.records = 1});
  writes("append100", "Append 100 records, kProcessKill", 3, {.records = 100});
  for (const int threads : {1, 8, 64}) {
    writes("durable" + std::to_string(threads), "Durable append, " + Threads(threads), 1.2,
           {.durable = true, .writers = threads, .bytes_per_second = (8 + threads) * kMB});
  }
  for (const int threads : {1, 16}) {
    writes("transaction" + std::to_string(threads), "Durable transaction, " + Threads(threads),
           threads == 1 ? 2 : 2.5,
           {.records = 10,
            .durable = true,
            .writers = threads,
            .transaction = true,
            .bytes_per_second = (120 + 15 * threads) * kMB});
  }
  AddContest(
      section, "read",
      {.title = "Read committed", .unit = "records/s", .target = {Target::kRatioAtLeast, 1.3}},
      false, ReadTrial);
  return section;
}

}  // namespace oncelog::bench
