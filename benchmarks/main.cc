// oncelog_bench: the command line. docs/performance.md describes the method.
#include <fstream>
#include <iostream>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "benchmark/benchmark.h"
#include "hardware.h"
#include "sections.h"
#include "suite/measure.h"
#include "suite/report.h"
#include "suite/runner.h"

namespace oncelog::bench {
namespace {

constexpr const char* kUsage = R"(usage: oncelog_bench [SECTION...] [FLAG...]

Sections (default: core further; with --filter, also shapes cliffs reports scale)
  core      appends, transactions and reads, against RocksDB, SQLite and LMDB
  further   the cost of clients, transactions, dedup and threads
  shapes    interleaved partitions, headers, cold reads, another process, stalls
  cliffs    each count of docs/limits.md, at one size and at ten times that
  reports   latency, sustained rates and bytes on disk
  scale     logs of 1 and 10 GB, many partitions and producers, retention; needs 15 GB of disk
  state     an Inbox against SQLite, state on disk, a restore against release 1.0; needs git
  chronicle against Chronicle Queue; needs Java and Maven
  kafka     against a local broker, Kafka Streams and Kafka's storage layer; needs Java and Maven
  broker    the test broker against Kafka; needs Java and Maven
  harness   the speed of the test harness
  all

Flags
  --filter=REGEX  only the trials whose names match, such as 'append1/(oncelog|lmdb)'
  --list          print the trials' names
  --rounds=N      default: 5, and fewer for the longest trials
  --seconds=S     the length of a burst (default: 0.4)
  --dir=DIR       where to write; its disk is what is measured (default: the build directory)
  --smoke         tiny sizes: checks that everything runs, and measures nothing
  --write-docs    put the tables and the chart into docs/performance.md
  --write-docs=F  or into a copy of that page

Tables go to standard output, and progress to standard error. The exit code is 1 if a trial
failed, and 0 even if a target was missed.
)";

constexpr const char* kPage = ONCELOG_SOURCE_DIR "/docs/performance.md";

#ifdef NDEBUG
constexpr bool kReleaseBuild = true;
#else
constexpr bool kReleaseBuild = false;
#endif

struct Arguments {
  std::set<std::string> sections;
  Setting setting = {.directory = ONCELOG_BINARY_DIR};
  std::string filter;
  std::optional<int> rounds;
  bool list = false;
  std::filesystem::path page;  // To write the figures into, if any.
};

// Returns whether the word was understood.
bool Take(const std::string& word, Arguments& into) {
  const std::string flag = word.substr(0, word.find('='));
  const std::string value = word.substr(std::min(word.size(), flag.size() + 1));
  if (flag == "--rounds") return absl::SimpleAtoi(value, &into.rounds.emplace()) && into.rounds > 0;
  if (flag == "--seconds") {
    double& seconds = into.setting.seconds;
    return absl::SimpleAtod(value, &seconds) && seconds > 0 && seconds <= 3600;
  }
  if (flag == "--filter") return !(into.filter = value).empty();
  if (flag == "--dir") return !(into.setting.directory = value).empty();
  if (word == "--list") return into.list = true;
  if (word == "--smoke") return into.setting.smoke = true;
  if (flag == "--write-docs") return exists(into.page = value.empty() ? kPage : value);
  for (const Section& section : AllSections()) {
    if (word == section.name || word == "all") into.sections.insert(section.name);
  }
  return word == "all" || into.sections.contains(word);
}

std::string Conditions(const Setting& setting) {
  return Hardware(setting.directory) +
         (setting.smoke ? "A smoke run: these figures mean nothing.\n"
                        : absl::StrFormat("A burst lasts %g s.\n", setting.seconds)) +
         (kReleaseBuild ? "" : "This is not a release build.\n");
}

void Publish(Section& section, const Samples& samples, const Arguments& arguments, bool ok) {
  if (arguments.setting.smoke) {
    for (Row& row : section.rows) row.target = {};
  }
  const std::string table = ComparisonTable(section, samples);
  const std::string peers = section.name == "core" ? PeersTable(section, samples) : "";
  if (!peers.empty()) std::cout << "\n## Each peer\n\n" << peers;
  if (!table.empty()) std::cout << "\n## " << section.name << "\n\n" << table << std::flush;
  const std::filesystem::path& page = arguments.page;
  if (page.empty() || !ok) return;

  FillIn(page, "hardware", Conditions(arguments.setting));
  FillIn(page, section.name, table);
  if (peers.empty()) return;
  FillIn(page, "peers", peers);
  std::ofstream(page.parent_path() / "performance.svg") << Chart(section, samples);
  FillIn(page, "chart", "![Medians and ranges of the core workloads](performance.svg)\n");
}

bool RunSuite(const Arguments& arguments) {
  std::vector<Section> sections = AllSections();
  std::erase_if(sections, [&](const Section& s) { return !arguments.sections.contains(s.name); });
  if (arguments.list) {
    for (const Section& section : sections) {
      for (const Trial& trial : section.trials) {
        std::cout << section.name << ' ' << trial.name << '\n';
      }
    }
    return true;
  }
  Runner runner(arguments.setting, arguments.filter, arguments.rounds);
  std::cout << Conditions(arguments.setting);
  bool measured = false;
  for (Section& section : sections) {
    const bool declared = section.trials.empty();
    const double start = Now();
    const Samples samples = declared ? runner.RunDeclared(section) : runner.Run(section);
    Publish(section, samples, arguments, runner.ok());
    std::cerr << absl::StrFormat("%s took %.0f s\n", section.name, Now() - start);
    measured = measured || !samples.empty();
  }
  if (!measured) std::cerr << "oncelog_bench: nothing was measured; --list shows the trials\n";
  return measured && runner.ok();
}

int Main(std::vector<char*> words) {
  Arguments arguments;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string word = words[i];
    if (Take(word, arguments)) continue;
    const bool help = word == "--help" || word == "-h";
    if (!help) std::cerr << "oncelog_bench: cannot use '" << word << "'\n\n";
    (help ? std::cout : std::cerr) << kUsage;
    return help ? 0 : 2;
  }
  const bool filtered = !arguments.filter.empty();
  if (arguments.page == kPage && (arguments.setting.smoke || filtered || !kReleaseBuild)) {
    std::cerr << "oncelog_bench: --write-docs takes a release build, and no --smoke or --filter\n";
    return 2;
  }
  if (arguments.sections.empty()) {
    arguments.sections = {"core", "further"};
    if (filtered) arguments.sections.insert({"shapes", "cliffs", "reports", "scale"});
  }
  words.resize(1);
  std::string briefly = "--benchmark_min_time=0.000001";
  if (arguments.setting.smoke) {
    arguments.setting.seconds = 0.005;
    arguments.rounds = arguments.rounds.value_or(1);
    words.push_back(briefly.data());
  }
  int count = static_cast<int>(words.size());
  benchmark::Initialize(&count, words.data());
  return RunSuite(arguments) ? 0 : 1;
}

}  // namespace
}  // namespace oncelog::bench

int main(int argc, char** argv) { return oncelog::bench::Main({argv, argv + argc}); }
