// A user's program that needs the component disk_state. It exits with 0 if a retry is known.
#include <oncelog/disk_state.h>
#include <oncelog/oncelog.h>

int main() {
  const auto log = oncelog::Log::OpenInMemory().value();
  const auto handle = [&] {
    const auto inbox =
        oncelog::Inbox::Open(*log, {.name = "n", .storage = oncelog::DiskState("state")});
    return inbox.value()->Handle("key", "", [](oncelog::Context&) { return "paid"; }).value();
  };
  return !handle().duplicate && handle().duplicate ? 0 : 1;
}
