#include "threads/history.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "threads/clients.h"
#include "threads/opening.h"
#include "threads/require.h"

namespace oncelog::threads {
namespace {

struct Role {
  const char* name;
  absl::Status (*run)(Opening& opening, int steps);
  int least = 1;  // How many of them an opening has.
  int most = 2;
};

constexpr auto kWritingRoles = std::to_array<Role>({
    {"appender", AppendPlainly, 1, 4},
    {"retrier", AppendWithRetries},
    {"async appender", AppendAsynchronously},
    {"producer", Produce},
    {"transactor", TransactByManager},
    {"transactional producer", TransactByProducer},
});

constexpr auto kOtherRoles = std::to_array<Role>({
    {"watcher", WatchTransactions, 1, 1},
    {"reader", ReadAlong},
    {"read-only reader", ReadAlongReadOnly, 1, 1},
    {"poller", PollAlong},
    {"member", CopyAsGroupMember, 2, 3},  // Twice, since groups have the most ways to go wrong.
    {"member", CopyAsGroupMember, 3, 4},
    {"processor", CountWithProcessor, 2, 2},
    {"mirror", RunMirror, 1, 1},
    {"cleaner", CleanUp, 1, 1},
    {"operator", Administer, 1, 1},
    {"backup", TakeBackup, 1, 1},
});

void RequireOk(const absl::Status& status) { Require(status.ok(), "%s", status.ToString()); }

class History {
 public:
  // A few roles meet each other more often than all would, so each history draws its own.
  explicit History(World& world) : world_(world) {
    for (int left = 1 + world.dice.Below(2); left > 0; --left) Draw(kWritingRoles);
    for (int left = world.dice.Below(5); left > 0; --left) Draw(kOtherRoles);
    for (const char* producer : {"first", "second"}) {
      world.series.push_back({producer, world.AnyPartition(), world.ledger.NewSender()});
    }
  }

  void Run() {
    for (int left = world_.OneOf({1, 1, 2, 2, 3}); left > 0; --left) {
      Opening opening(world_);
      if (!opening.Open(/*may_crash=*/world_.dice.Percent(created_ ? 15 : 2))) continue;
      RequireOk(Prepare(opening));
      StartClients(opening);
      opening.RunToEnd();
    }
    Opening last(world_);
    last.Open(/*may_crash=*/false);
    RequireOk(Prepare(last));
    RequireOk(FinishPipelines(last));
  }

 private:
  template <typename Roles>
  void Draw(const Roles& roles) {
    const Role& role = roles[world_.dice.Below(roles.size())];
    if (!Has(role.run)) roles_.push_back(&role);
  }

  bool Has(decltype(Role::run) run) const {
    return std::ranges::any_of(roles_, [&](const Role* role) { return role->run == run; });
  }

  // No fault strikes meanwhile.
  absl::Status Prepare(Opening& opening) {
    if (Has(RunMirror)) {
      ASSIGN_OR_RETURN(opening.mirror, CALL(opening.OpenAnother(world_.disk, "mirror")));
    }
    RETURN_IF_ERROR(Audit(opening));
    return created_ ? absl::OkStatus() : Create(opening);
  }

  absl::Status FinishPipelines(Opening& opening) const {
    if (Has(CountWithProcessor)) RETURN_IF_ERROR(FinishCounting(opening));
    if (Has(RunMirror)) RETURN_IF_ERROR(FinishMirroring(opening));
    return Has(CountWithProcessor) || Has(RunMirror) ? Audit(opening) : absl::OkStatus();
  }

  absl::Status Create(Opening& opening) {
    std::vector<const char*> topics = {kEvents, kOrders, kSpool};
    if (Has(CopyAsGroupMember)) topics.push_back(kCopies);
    if (Has(CountWithProcessor)) topics.push_back(kCounts);
    for (const char* topic : topics) {
      RETURN_IF_ERROR(CALL(opening.log->CreateTopic(topic, {.partitions = kPartitions})));
    }
    for (int index = 0; index < kPartitions; ++index) {
      RETURN_IF_ERROR(AppendOneBatch(opening, {world_.input, index}));
    }
    created_ = true;
    return SyncAll(opening);
  }

  absl::Status Audit(Opening& opening) const {
    RETURN_IF_ERROR(DecidePrepared(opening));
    ASSIGN_OR_RETURN(const Contents contents,
                     CALL(Contents::Of(*opening.log, world_.ledger.BookmarkNames())));
    Contents mirrored;
    if (opening.mirror) {
      ASSIGN_OR_RETURN(mirrored, CALL(Contents::Of(*opening.mirror)));
    }
    world_.tally["answers that a power cut undid, as it may"] += world_.ledger.Audit(contents);
    CheckPipelines(world_, contents, mirrored);
    return absl::OkStatus();
  }

  void StartClients(Opening& opening) const {
    const int steps = world_.OneOf({2, 4, 6, 8});
    std::vector<const Role*> clients;
    for (const Role* role : roles_) {
      clients.insert(clients.end(), role->least + world_.dice.Below(role->most - role->least + 1),
                     role);
    }
    // Some clients, such as the cleaner, make many calls and disk operations in one step.
    opening.ChooseEnding(world_.OneOf({2, 2, 8}) * steps * static_cast<int>(clients.size()));
    for (std::size_t index = 0; index < clients.size(); ++index) {
      opening.Spawn(absl::StrCat(clients[index]->name, " ", index),
                    [&opening, run = clients[index]->run, steps] { return run(opening, steps); });
    }
  }

  World& world_;
  std::vector<const Role*> roles_;
  bool created_ = false;  // The topics.
};

std::string Describe(const std::vector<Event>& events) {
  std::ostringstream text;
  for (const Event& event : events) {
    text << event.tick << '\t' << event.thread << ": " << event.what << ' ' << event.outcome;
    if (event.error != Error::kNone) {
      text << ' ' << event.error;
    } else if (event.outcome == "gives") {
      text << " OK";
    }
    text << '\n';
  }
  return text.str();
}

}  // namespace

harness::ScheduleResult RunHistory(harness::ThreadPool& pool, std::uint64_t seed, Tally& tally) {
  std::vector<Event> events;
  harness::ScheduleResult result = harness::SeededScheduler::Run(pool, {.seed = seed}, [&] {
    World world(seed, tally, events);
    History(world).Run();
  });
  if (!result.failure.empty()) result.failure.insert(0, Describe(events));
  return result;
}

}  // namespace oncelog::threads
