// oncelog against Chronicle Queue, a log that is built for speed and has no checksums or dedup.
#include <fstream>

#include "absl/strings/str_format.h"
#include "sections.h"
#include "stores/log_store.h"
#include "suite/measure.h"
#include "suite/shell.h"

namespace oncelog::bench {
namespace {

// It needs the insides of the JDK. Its checks for leaks and for a second thread cost it time.
constexpr const char* kChronicleFlags =
    "--add-exports=java.base/jdk.internal.ref=ALL-UNNAMED "
    "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED "
    "--add-opens=java.base/java.io=ALL-UNNAMED "
    "--add-opens=java.base/java.lang=ALL-UNNAMED "
    "--add-opens=java.base/java.lang.reflect=ALL-UNNAMED "
    "--add-opens=java.base/java.util=ALL-UNNAMED "
    "-Djvm.resource.tracing=false -Ddisable.single.threaded.check=true";

// Runs ChronicleBench.java. `prepare` comes between its warm-up and the burst that counts.
Figures OnChronicle(const Setting& setting, const char* job, int batch, std::int64_t records,
                    const std::function<void()>& prepare) {
  std::ofstream(setting.directory / "records") << kPayload.Packed(0, Payload::kPeriod);
  const std::string hurry = setting.smoke ? " -DwarmUps=0 -XX:TieredStopAtLevel=1" : "";
  const std::string command =
      JavaCommand("benchmarks/chronicle/ChronicleBench.java", "benchmarks/chronicle/pom.xml",
                  kChronicleFlags + hurry) +
      absl::StrFormat(R"( "$DIRECTORY" %s %d %f %d)", job, batch, setting.seconds, records);
  Figures figures;
  Shell(setting.directory, command, [&](std::string_view line) {
    if (line.starts_with("rate ")) figures = ParseFigures(std::string(line));
    if (line != "ready\n") return;
    prepare();
    Require(std::ofstream(setting.directory / "go").is_open(), "cannot create a file");
  });
  return figures;
}

}  // namespace

Section ChronicleSection() {
  Section section{.name = "chronicle"};
  const auto contest = [&](const char* title, Trial ours, decltype(Trial::run) theirs,
                           Target target) {
    const std::string workload = ours.name;
    ours.name += "/oncelog";
    section.rows.push_back(
        {title,
         "records/s",
         section.Add(std::move(ours)),
         {section.Add({workload + "/chronicle", std::move(theirs)}, "Chronicle Queue")},
         target});
  };
  const auto appends = [&](const char* title, int batch, double times) {
    const Workload workload{.records = batch};
    const auto theirs = [=](const Setting& setting) {
      return OnChronicle(setting, "append", batch, workload.BurstBytes(setting) / kRecordBytes,
                         [&] { WarmMemoryFor(setting, workload); });
    };
    contest(title, WriteTrial("append" + std::to_string(batch), workload, OnLog()), theirs,
            {Target::kRatioAtLeast, times});
  };
  const auto reads = [&](const char* title, int batch, Target target) {
    const auto theirs = [=](const Setting& setting) {
      return OnChronicle(setting, "read", batch, setting.Size(kReadRecords), [] {});
    };
    contest(title, ReadBatchesTrial("read" + std::to_string(batch), batch, OnLog()), theirs,
            target);
  };
  appends("Append 1 record, kProcessKill", 1, 1.5);
  appends("Append 100 records, kProcessKill", 100, 2.2);
  reads("Read records that were appended one by one", 1, {Target::kRatioAtLeast, 0.75});
  reads("Read batches of 100", 100, {});
  return section;
}

}  // namespace oncelog::bench
