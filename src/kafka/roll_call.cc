#include "kafka/roll_call.h"

#include <chrono>
#include <csignal>
#include <cstddef>
#include <system_error>

#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::kafka {
namespace {

constexpr Duration kRollCallInterval = std::chrono::seconds(2);
constexpr Duration kWaitForList = std::chrono::seconds(1);
constexpr std::size_t kBrokersInRollCall = 3;

}  // namespace

absl::Status RollCall::Start() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);  // Signals are the host's. librdkafka's threads block them too.
  pthread_t thread = {};
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int code = pthread_create(&thread, nullptr, Run, this);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (code != 0) {
    return Fail(Error::kIo, "cannot start a thread: %s; raise the limit on threads",
                std::generic_category().message(code));
  }
  thread_ = thread;
  return absl::OkStatus();
}

RollCall::~RollCall() {
  {
    const std::lock_guard lock(mutex_);
    stop_ = true;
  }
  stop_changed_.notify_all();
  if (thread_) pthread_join(*thread_, nullptr);
}

void* RollCall::Run(void* self) {
  auto& roll_call = *static_cast<RollCall*>(self);
  while (!roll_call.StopsWithin(kRollCallInterval)) {
    HadMemoryFor([&] { roll_call.CallTheRoll(); });  // If not, the next round tries again.
  }
  return nullptr;
}

bool RollCall::StopsWithin(Duration wait) {
  std::unique_lock lock(mutex_);
  return stop_changed_.wait_for(lock, wait, [this] { return stop_; });
}

RollCall::Lists RollCall::ListsFrom(const Addresses& addresses, const std::string& topic) {
  Lists lists;
  for (const std::string& address : addresses) {
    if (StopsWithin({})) break;
    const auto client = pinned_.For(address);
    if (!client.ok()) continue;
    const absl::StatusOr<View> view = (*client)->ViewOf(topic, Deadline(kWaitForList));
    if (!view.ok()) continue;
    const Addresses list = view->addresses();
    if (list.contains(address)) {
      lists[address] = list;
    } else {
      ways_in_.insert(address);
    }
  }
  return lists;
}

void RollCall::CallTheRoll() {
  pinned_.DropIdle();
  connections_.Prod();
  const Connections::Knowledge known = connections_.knowledge();
  Addresses in_use = connections_.TakeInUse();
  in_use.merge(deposed_);
  std::erase_if(in_use, [&](const std::string& address) {
    return ways_in_.contains(address) && !known.ever_listed.contains(address);
  });

  // A broker that was left out is asked too, since it may be the others who are cut off.
  Addresses asked = SomeOf(known.listed, kBrokersInRollCall);
  for (const std::string& address : in_use) {
    if (!known.listed.contains(address)) asked.insert(address);
  }
  const bool has_a_choice = asked.size() > 1 && !in_use.empty() && !known.topic.empty();
  const Lists lists = has_a_choice ? ListsFrom(asked, known.topic) : Lists();

  const std::optional<Addresses> in_service = InService(lists);
  const Addresses brokers = connections_.knowledge().ever_listed;
  Addresses shunned;
  deposed_.clear();
  for (const std::string& address : in_use) {
    if (!in_service || in_service->contains(address) || !brokers.contains(address)) continue;
    shunned.insert(address);
    if (lists.contains(address)) deposed_.insert(address);
  }
  connections_.Shun(shunned, in_service.value_or(Addresses()));
}

}  // namespace oncelog::kafka
