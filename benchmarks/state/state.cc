// Keyed state: an Inbox against SQLite, stores on disk, and a restore against release 1.0.
#include "state/state.h"

#include "sections.h"
#include "state/restore_job.h"
#include "suite/measure.h"
#include "suite/shell.h"

namespace oncelog::bench {
namespace {

Figures MeasureRestore(const Setting& setting, std::int64_t keys) {
  InChild([&] { return Figures{{"filled", restore::Fill(setting.directory, keys) ? 1 : 0}}; });
  return ParseFigures(restore::Measure(setting.directory, keys));
}

Figures MeasureRestoreOnFirstRelease(const Setting& setting, std::int64_t keys) {
  setenv("CACHE", ONCELOG_BINARY_DIR "/release-1.0", 1);
  return ParseFigures(Shell(
      setting.directory, R"("$SOURCE/benchmarks/state/on_release_1_0.sh" "$CACHE" "$DIRECTORY" )" +
                             std::to_string(keys)));
}

void AddRestore(Section& section, std::int64_t keys, const std::string& count) {
  const auto add = [&](const char* name, const char* label, auto measure) {
    const auto run = [=](const Setting& setting) { return measure(setting, setting.Size(keys)); };
    return section.Add({"restore" + std::to_string(keys / 1000) + "k/" + name, run}, label);
  };
  const Source ours = add("oncelog", "oncelog", MeasureRestore);
  const Source first = add("release-1.0", "release 1.0", MeasureRestoreOnFirstRelease);
  section.rows.push_back({"Restore " + count + " keys into memory",
                          "keys/s",
                          ours,
                          {first},
                          {Target::kRatioAtLeast, 3}});
  section.rows.push_back({"Heap for each, beside its key and value",
                          "bytes",
                          Figure(ours, "overhead"),
                          {Figure(first, "overhead")},
                          {Target::kRatioUnder, 0.5}});
}

}  // namespace

Section StateSection() {
  Section section{.name = "state"};
  AddRequests(section);
  AddRestore(section, 500'000, "500,000");
  AddRestore(section, 5'000'000, "5,000,000");
  AddDiskState(section);
  return section;
}

}  // namespace oncelog::bench
