#include "worker.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <functional>
#include <iostream>
#include <thread>

#include "settlement/settlement.h"

namespace demo {
namespace {

absl::Status Work(const std::filesystem::path& directory, const std::function<void()>& on_record) {
  auto log = oncelog::Log::Open(directory);
  if (!log.ok()) return log.status();
  oncelog::ProcessorOptions options = settlement::WorkerOptions("worker");
  options.max_records_per_transaction = 2000;
  auto worker = oncelog::Processor::Create(
      **log, options, [&](const oncelog::StoredRecord& record, oncelog::Context& context) {
        on_record();
        return settlement::Settle(record, context);
      });
  return worker.ok() ? (*worker)->RunUntilIdle() : worker.status();
}

// Negative if no process could be made.
pid_t StartWorker(const std::filesystem::path& log, const std::function<void()>& on_record) {
  std::cout.flush();
  const pid_t child = fork();
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const absl::Status status = Work(log, on_record);
  if (!status.ok()) std::cerr << "worker: " << status.message() << '\n';
  _exit(status.ok() ? 0 : 1);
}

// As waitpid() describes it, or -1.
int EndOf(pid_t worker) {
  int end = -1;
  if (worker > 0) waitpid(worker, &end, 0);
  return end;
}

}  // namespace

absl::Status RunWorkerAndKillIt(const std::filesystem::path& log, const Doom& doom) {
  std::array<int, 2> alarm = {};
  if (pipe(alarm.data()) != 0) return absl::InternalError("cannot make a pipe");
  std::int64_t records = 0;
  const pid_t worker = StartWorker(log, [&] {
    if (++records == doom.after && write(alarm[1], "!", 1) != 1) _exit(1);
    while (records == doom.latest) pause();
  });
  close(alarm[1]);
  char byte = 0;
  const bool reached = read(alarm[0], &byte, 1) == 1;
  close(alarm[0]);
  std::this_thread::sleep_for(doom.delay);
  if (worker > 0) kill(worker, SIGKILL);
  const int end = EndOf(worker);
  if (reached && WIFSIGNALED(end) && WTERMSIG(end) == SIGKILL) return absl::OkStatus();
  return absl::InternalError("the worker ended before it could be killed");
}

absl::Status RunWorkerToTheEnd(const std::filesystem::path& log) {
  if (EndOf(StartWorker(log, [] {})) == 0) return absl::OkStatus();
  return absl::InternalError("the last worker failed");
}

}  // namespace demo
