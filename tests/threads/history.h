// One random history of a log with its real threads and several clients.
#ifndef ONCELOG_TESTS_THREADS_HISTORY_H_
#define ONCELOG_TESTS_THREADS_HISTORY_H_

#include <cstdint>

#include "harness/threads/seeded_scheduler.h"
#include "harness/threads/thread_pool.h"
#include "threads/world.h"

namespace oncelog::threads {

// The seed decides the clients, their calls, the faults and the order of the threads. The text of a
// failure begins with the calls that led to it.
harness::ScheduleResult RunHistory(harness::ThreadPool& pool, std::uint64_t seed, Tally& tally);

}  // namespace oncelog::threads

#endif  // ONCELOG_TESTS_THREADS_HISTORY_H_
