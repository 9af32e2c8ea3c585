#include "engine/context.h"

namespace oncelog::engine {
namespace {

std::uint64_t NextSerial() {
  static std::atomic<std::uint64_t> serials = 0;
  return ++serials;
}

}  // namespace

Context::Context(const Environment& outside, const std::string& path, const LogOptions& chosen)
    : environment(outside),
      options(chosen),
      serial(NextSerial()),
      files{{outside.files, path}, chosen.use_mmap, chosen.read_only} {}

absl::Status Context::ClosedError() const {
  return MakeError(Error::kClosed,
                   forked() ? "this log was inherited across fork(); open the log anew in the child"
                            : "the log is closed; open it again");
}

void Context::RequestSync(Position position) {
  Position was = requested_sync_;
  while (was < position && !requested_sync_.compare_exchange_weak(was, position)) continue;
  alarm(Job::kSync).Wake();
}

void Context::Report(Severity severity, std::string_view message) const {
  if (options.logger) HadMemoryFor([&] { options.logger(severity, message); });
}

}  // namespace oncelog::engine
