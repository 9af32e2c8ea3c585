// What an application puts in front of a database, so that concurrent calls share one commit.
#ifndef ONCELOG_BENCHMARKS_STORES_GROUP_COMMIT_H_
#define ONCELOG_BENCHMARKS_STORES_GROUP_COMMIT_H_

#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace oncelog::bench {

class GroupCommit {
 public:
  // A group's founder commits it, once the group before is done and nobody else is about to join.
  void Join(int writer, absl::FunctionRef<void(absl::Span<const int> members)> commit) {
    std::unique_lock lock(joining_);
    const bool founder = forming_ == nullptr;
    if (founder) forming_ = std::make_shared<Group>();
    const std::shared_ptr<Group> group = forming_;
    group->members.push_back(writer);
    lock.unlock();
    if (!founder) return group->done.wait();

    const std::unique_lock turn(committing_);
    for (std::size_t size = 0; !CloseGroupIfStill(size);) std::this_thread::yield();
    commit(group->members);
    group->committed.set_value();
  }

 private:
  struct Group {
    std::vector<int> members;
    std::promise<void> committed;
    std::shared_future<void> done = committed.get_future();
  };

  // Closes the forming group if it still has `size` members; otherwise updates `size`.
  bool CloseGroupIfStill(std::size_t& size) {
    const std::lock_guard lock(joining_);
    if (std::exchange(size, forming_->members.size()) != forming_->members.size()) return false;
    forming_ = nullptr;
    return true;
  }

  std::mutex committing_;
  std::mutex joining_;
  std::shared_ptr<Group> forming_;
};

}  // namespace oncelog::bench

#endif  // ONCELOG_BENCHMARKS_STORES_GROUP_COMMIT_H_
