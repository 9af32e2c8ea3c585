#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/flag_values.h"
#include "cli/text/units.h"
#include "oncelog/version.h"

namespace oncelog::cli {
namespace {

template <typename T>
using Parser = absl::StatusOr<T>(std::string_view);

template <typename T, Parser<T> kParse>
absl::StatusOr<std::optional<T>> OrNone(std::string_view text) {
  if (text == "none") return std::optional<T>();
  ASSIGN_OR_RETURN(const T value, kParse(text));
  return std::optional(value);
}

// CLI11 takes a refusal as an exception, which Grammar::Run() catches. Inside each(), it puts the
// flag's name in front by itself.
template <typename T>
T Accepted(absl::StatusOr<T> value, const std::string& prefix = "") {
  if (!value.ok()) throw CLI::ValidationError(prefix + std::string(value.status().message()));
  return *std::move(value);
}

// Declares the commands to CLI11. Each flag writes its value into `arguments_` as it is parsed.
class Grammar {
 public:
  Grammar();
  absl::Status Run(int argc, const char* const* argv, Output& out);

 private:
  // Adds a command, and makes it the one to which the following calls add arguments and flags.
  void AddBare(CLI::App& parent, const std::string& name, Command* command,
               const std::string& purpose, const std::string& examples) {
    current_ = parent.add_subcommand(name, purpose)->footer("Examples:\n" + examples);
    current_->require_subcommand(0, 1);
    commands_[current_] = command;
  }
  // The same, for a command whose first argument is DIR. If `parent` is a command too, DIR follows
  // the verb, as in `topics create DIR`. So the parent cannot require it, and Run() checks instead.
  CLI::App& Add(CLI::App& parent, const std::string& name, Command* command,
                const std::string& purpose, const std::string& examples) {
    AddBare(parent, name, command, purpose, examples);
    Positional("DIR", arguments_.directory, "The log's directory")->required();
    if (&parent != &app_) parent.get_option("DIR")->required(false);
    return *current_;
  }

  template <typename Target, typename T>
  CLI::Option* Option(const std::string& flag, const std::string& type, Target& target,
                      Parser<T>* parse, const std::string& help) {
    const auto assign = [flag, &target, parse](const std::string& text) {
      target = Accepted(parse(text), flag + ": ");
    };
    return current_->add_option_function<std::string>(flag, assign, help)->type_name(type);
  }

  template <typename T, typename Text>
  CLI::Option* Repeated(const std::string& flag, const std::string& type, std::vector<T>& target,
                        absl::StatusOr<T> (*parse)(Text), const std::string& help) {
    return current_->add_option(flag, help)
        ->type_name(type)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->each(
            [&target, parse](const std::string& text) { target.push_back(Accepted(parse(text))); });
  }

  CLI::Option* Positional(const std::string& name, std::string& target, const std::string& help) {
    return Option(name, "", target, ParseName, help);
  }
  CLI::Option* Flag(const std::string& flag, bool& target, const std::string& help) {
    return current_->add_flag(flag, target, help);
  }
  CLI::Option* Json(const std::string& help = "JSON for scripts") {
    return Flag("--json", arguments_.json, help);
  }
  CLI::Option* Partition(const std::string& help) {
    return Option("--partition", "N", arguments_.partition, ParsePartition, help);
  }
  void Topic() { Positional("TOPIC", arguments_.topic, "The topic")->required(); }
  void NewTopics() {
    Repeated("--topic", "NAME[:PARTITIONS][:compact]", arguments_.new_topics, ParseNewTopic,
             "Start with this topic; repeat it. Others are created when a producer asks");
  }
  void Formats(const std::string& raw, const std::string& separator) {
    CLI::Option* json = Json("JSON Lines, which carry any record exactly");
    CLI::Option* exact = Flag("--raw", arguments_.raw, raw)->excludes(json);
    Option("--key-separator", "TEXT", arguments_.key_separator, ParseSeparator, separator)
        ->excludes(json)
        ->excludes(exact);
  }
  void PlaceFlags(const std::string& way) {
    CLI::Option* offset = Option("--" + way + "-offset", "N|start|end", arguments_.place.offset,
                                 ParseOffset, "An offset in each partition");
    Option("--" + way + "-time", "TIME", arguments_.place.time, ParseTime,
           "The first record at or after 2030-01-31T12:00:00Z, a date, or ms since 1970")
        ->excludes(offset);
  }
  void TopicFlags();
  void AddRecordCommands();
  void AddTopicCommands();
  void AddGroupCommands();
  void AddTransactionCommands();
  void AddWriterCommands();
  void AddUpkeepCommands();
  void AddInspectionCommands();
  void AddMirrorCommand();
  void AddBrokerCommand();
  void AddCheckCommand();
  int TakeCommandToCheck(int argc, const char* const* argv);
  void AllowVerbOnlyAfterCommand(int argc, const char* const* argv);

  Arguments arguments_;
  CLI::App app_{"Loads, reads, checks and mends an exactly-once log.", "oncelog"};
  CLI::App* current_ = nullptr;
  std::map<const CLI::App*, Command*> commands_;
};

Grammar::Grammar() {
  app_.require_subcommand(0, 1);
  app_.set_version_flag("--version", "oncelog " ONCELOG_VERSION);
  AddRecordCommands();
  AddTopicCommands();
  AddGroupCommands();
  AddTransactionCommands();
  AddWriterCommands();
  AddUpkeepCommands();
  AddInspectionCommands();
  AddMirrorCommand();
  AddBrokerCommand();
  AddCheckCommand();
  app_.footer(R"(Examples:
  oncelog produce ./log orders --file orders.txt --name monday
  oncelog consume ./log orders
  oncelog consume --help

Exit codes:
  0 done, 1 failed, 2 bad arguments or input, 3 not found, 4 busy (try again),
  5 damaged, 6 disk full, 7 check found a bug, 141 the reader of standard output left)");
}

void Grammar::AddRecordCommands() {
  Add(app_, "produce", Produce, "Store a record for each line, creating the log and topic",
      R"(  echo hello | oncelog produce ./log greetings
  oncelog produce ./log orders --file orders.txt --name monday   # Safe to run again.
  echo 'alice=10' | oncelog produce ./log balances --key-separator =
  echo '{"key":"alice","value":null}' | oncelog produce ./log balances --json)");
  Topic();
  Option("--file", "FILE", arguments_.file, ParseName, "Read this, not standard input");
  Option("--name", "NAME", arguments_.name, ParseName,
         "Store each line once: another run with this name and topic resumes");
  Formats("Exact bytes: each value keeps its line's ending",
          "Each line is a key, this text (\\t for a tab), and a value");
  Flag("--whole-lines", arguments_.whole_lines, "Leave out a last line that has no newline yet");
  CLI::Option* partition = Partition("Store everything in this partition");
  Flag("--repartition", arguments_.repartition, "Place by key, whatever partition the JSON names")
      ->excludes(partition);
  Option("--partitions", "N", arguments_.changes.partitions, ParsePartition,
         "For a topic that is created");
  Option("--compression", "none|lz4|zstd", arguments_.changes.compression, ParseCompression,
         "For a topic that is created");

  Add(app_, "consume", Consume, "Print a topic's committed values, one to a line",
      R"(  oncelog consume ./log orders
  oncelog consume ./log orders --partition 0 --from-offset 100 --count 10 --json
  oncelog consume ./log orders --from-offset end --follow)");
  Topic();
  Formats("Exact bytes: nothing is added after a value",
          "Print the key and this text (\\t for a tab) before each value");
  Partition("Only this partition");
  PlaceFlags("from");
  Option("--count", "N", arguments_.count, ParseCount, "Stop after so many records");
  Option("--isolation", "LEVEL", arguments_.isolation, ParseIsolation,
         "read_committed (the default), read_uncommitted or commit_order");
  Flag("--follow", arguments_.follow, "Wait for more at the end");
}

void Grammar::TopicFlags() {
  Topic();
  Option("--partitions", "N", arguments_.changes.partitions, ParsePartition, "It can only grow");
  Option("--retention", "DURATION|none", arguments_.changes.retention,
         OrNone<Duration, ParseDuration>, "Delete records older than this: 30s, 15m, 12h, 7d");
  Option("--retention-bytes", "SIZE|none", arguments_.changes.retention_bytes,
         OrNone<std::int64_t, ParseBytes>, "Keep about this much of each partition: 500MB, 2GiB");
  Option("--tombstone-retention", "DURATION", arguments_.changes.tombstone_retention, ParseDuration,
         "How long compaction keeps a delete");
  Option("--compression", "none|lz4|zstd", arguments_.changes.compression, ParseCompression,
         "For new batches");
}

void Grammar::AddTopicCommands() {
  CLI::App& topics = Add(app_, "topics", ListTopics, "List, create, alter or delete topics",
                         R"(  oncelog topics ./log
  oncelog topics ./log orders --json
  oncelog topics create ./log orders --partitions 8)");
  Positional("TOPIC", arguments_.topic, "List this topic's partitions and their offsets");
  Json();
  Add(topics, "create", CreateTopic, "Create a topic, and the log if it is missing",
      R"(  oncelog topics create ./log orders --partitions 8 --retention 7d
  oncelog topics create ./log balances --compact)");
  TopicFlags();
  Flag("--compact", arguments_.changes.compact, "Keep only each key's newest record");
  Add(topics, "alter", AlterTopic, "Change the options that are given, and keep the others",
      "  oncelog topics alter ./log orders --retention none --retention-bytes 2GiB");
  TopicFlags();
  Add(topics, "delete", DeleteTopic, "Delete a topic and its records",
      "  oncelog topics delete ./log orders");
  Topic();
}

void Grammar::AddGroupCommands() {
  CLI::App& groups = Add(app_, "groups", ListGroups, "Show groups' lag, or reset or delete one",
                         R"(  oncelog groups ./log
  oncelog groups reset ./log billing --to-offset start)");
  Positional("GROUP", arguments_.group, "Only this group");
  Json();
  Add(groups, "reset", ResetGroup, "Move a group's offsets",
      R"(  oncelog groups reset ./log billing --to-time 2030-01-31T12:00:00Z
  oncelog groups reset ./log billing --topic orders --partition 2 --to-offset 1500)");
  Positional("GROUP", arguments_.group, "The group")->required();
  CLI::Option* topic = Option("--topic", "TOPIC", arguments_.topic, ParseName,
                              "This topic, not wherever the group has offsets");
  Partition("Only this partition")->needs(topic);
  PlaceFlags("to");
  Json();
  Add(groups, "delete", DeleteGroup, "Forget a group's offsets",
      "  oncelog groups delete ./log billing");
  Positional("GROUP", arguments_.group, "The group")->required();
}

void Grammar::AddTransactionCommands() {
  CLI::App& transactions =
      Add(app_, "transactions", ListTransactions, "List open transactions, or end one",
          R"(  oncelog transactions ./log
  oncelog transactions commit ./log 1042)");
  Json();
  for (const std::string verb : {"commit", "abort"}) {
    Add(transactions, verb, verb == "commit" ? CommitTransaction : AbortTransaction,
        verb == "commit" ? "Commit a prepared transaction"
                         : "Abort an open or prepared transaction",
        "  oncelog transactions " + verb + " ./log 1042");
    Option("ID", "", arguments_.transaction, ParseCount, "The transaction, as listed")->required();
  }
  Flag("--if-open", arguments_.if_open, "Not if it has been prepared since it was listed");
}

void Grammar::AddWriterCommands() {
  Add(app_, "producers", ListProducers, "List who writes, with sequences, epochs and last use",
      "  oncelog producers ./log");
  Json();

  Add(app_, "bookmarks", ListBookmarks, "List bookmarks and their values",
      R"(  oncelog bookmarks ./log
  oncelog bookmarks ./log mirror/ --json)");
  Positional("PREFIX", arguments_.name, "Only those whose names start with this");
  Json();
}

void Grammar::AddUpkeepCommands() {
  Add(app_, "stats", ShowStats, "Show disk use, lag, open transactions and a host's counters",
      R"(  oncelog stats ./log
  oncelog stats ./log --prometheus > oncelog.prom)");
  Flag("--prometheus", arguments_.prometheus, "Prometheus's text format")->excludes(Json());

  Add(app_, "backup", Backup, "Copy the log as of one instant", "  oncelog backup ./log ./copy");
  Positional("TO", arguments_.destination, "A missing or empty directory")->required();
  Json();

  Add(app_, "clean", Clean, "Apply retention and compaction now", "  oncelog clean ./log");
  Json();
}

void Grammar::AddInspectionCommands() {
  Add(app_, "dump", Dump, "Print batches and markers with producer, sequence and outcome",
      R"(  oncelog dump ./log
  oncelog dump ./log orders --partition 0 --json)");
  CLI::Option* topic = Positional("TOPIC", arguments_.topic, "Only this topic");
  Partition("Only this partition")->needs(topic);
  Json("JSON Lines for scripts");

  Add(app_, "verify", Verify, "Check every checksum", "  oncelog verify ./log");
  Json();

  Add(app_, "salvage", Salvage, "Copy what is whole in a damaged log, and say what was lost",
      "  oncelog salvage ./log ./mended");
  Positional("TO", arguments_.destination, "A missing or empty directory")->required();
  Json();
}

void Grammar::AddMirrorCommand() {
  AddBare(app_, "mirror", RunMirror, "Copy committed records exactly once, between logs and Kafka",
          R"(  oncelog mirror ./log ./copy
  oncelog mirror ./log kafka://broker:9092 --config client.properties --follow
  oncelog mirror kafka://broker:9092 ./log --topic orders --topic refunds)");
  Positional("FROM", arguments_.directory, "A directory, or kafka://HOST:PORT[,HOST:PORT...]")
      ->required();
  Positional("TO", arguments_.destination, "Likewise")->required();
  current_->add_option("--topic", arguments_.topics, "Only these topics; repeat it, or use commas")
      ->type_name("TOPIC")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->each([](const std::string& topic) { Accepted(ParseName(topic)); });
  Option("--name", "NAME", arguments_.name, ParseName,
         "Tells this mirror from others with the same destination (default: oncelog)");
  Option("--config", "FILE", arguments_.config, ParseName,
         "Kafka client settings, as a .properties file");
  Flag("--follow", arguments_.follow, "Keep copying as records arrive");
  Flag("--delete-after-copy", arguments_.delete_after_copy, "Empty the source, like a spool");
  Flag("--skip-gaps", arguments_.skip_gaps,
       "Go on if the source deleted records before they were copied");
  Repeated("--realign", "TOPIC[=OFFSET,...]", arguments_.realignments, ParseRealignment,
           "Go on with a topic that was replaced or went back; repeat it");
  Option("--set-aside", "FILE", arguments_.set_aside, ParseName,
         "Append each record that TO refuses to this file, as a JSON line, and go on");
  Json();
}

void Grammar::AddBrokerCommand() {
  AddBare(
      app_, "broker", RunBroker, "Serve Kafka's protocol on 127.0.0.1 from memory, for tests",
      R"(  oncelog broker                     # Prints its address, and runs until it is signalled.
  oncelog broker --port 9092 --topic orders:4 --topic invoices)");
  Option("--port", "N", arguments_.port, ParsePort, "The default, 0, is any that is free");
  NewTopics();
}

void Grammar::AddCheckCommand() {
  AddBare(
      app_, "check", RunCheck, "Find the exactly-once bugs of a Kafka program, given after --",
      R"(  oncelog check --input orders=orders.txt -- python3 app.py   # Reads $KAFKA_BOOTSTRAP_SERVERS.
  oncelog check --input orders=orders.txt --topic orders:2 --key-separator = \
    -- java -jar app.jar --brokers {bootstrap} --state-dir {state}
  oncelog check --input orders=orders.txt --verify './audit "$ONCELOG_RUN_DIR/db"' -- ./sink {run}/db)");
  check::Options& options = arguments_.check;
  Repeated("--input", "TOPIC=FILE", arguments_.inputs, ParseInputFile,
           "A record for each line, read as by produce; repeat it")
      ->expected(1, -1)
      ->allow_extra_args()
      ->required();
  CLI::Option* json = Flag("--json-input", arguments_.json_input, "The input is JSON Lines");
  Option("--key-separator", "TEXT", arguments_.key_separator, ParseSeparator,
         "Each input line is a key, this text (\\t for a tab), and a value")
      ->excludes(json);
  NewTopics();
  Option("--budget", "DURATION", options.budget, ParseDuration,
         "Start no more runs after this time (default: 60s)");
  Option("--replay", "FAULT@REQUEST", options.replay, check::ParseInjection,
         "Try only this, as a finding spells it");
  Repeated("--skip", "FAULT", options.skip, check::ParseFault,
           "Leave out a kind of fault, such as zombie; repeat it");
  Repeated("--ignore-topic", "TOPIC", options.ignore_topics, ParseName,
           "A topic that may differ from run to run; repeat it");
  Repeated("--ignore-header", "NAME", options.ignore_headers, ParseName, "Likewise, a header");
  Option("--reset", "SCRIPT", options.reset, ParseScript,
         "Run this in a shell before each run, to empty an outside store");
  Option("--verify", "SCRIPT", options.verify, ParseScript,
         "Run this in a shell after each run; it must exit with 0");
  Option("--jobs", "N", options.jobs, ParseJobs,
         "Runs at once (default: as many as fit; 1 with --reset or --verify)");
  Option("--patience", "DURATION", options.patience, ParsePatience,
         "The longest that the program works without a request (default: 6s)");
  Json();
}

// CLI11 would read meanings into the program's own arguments. Returns how many are left for it.
int Grammar::TakeCommandToCheck(int argc, const char* const* argv) {
  const std::vector<std::string> words(argv, argv + argc);
  const auto dashes = std::ranges::find(words, "--");
  if (dashes == words.end() || words[1] != "check") return argc;
  arguments_.check.command = {dashes + 1, words.end()};
  return static_cast<int>(dashes - words.begin());
}

// CLI11 would take a verb anywhere. Then `topics ./log create` could not show a topic of that name,
// and `topics ./log delete ./other t` would delete from the other log.
void Grammar::AllowVerbOnlyAfterCommand(int argc, const char* const* argv) {
  if (argc < 4) return;
  const auto is_command = [&](const CLI::App* command) { return command->get_name() == argv[1]; };
  const auto is_misplaced = [&](const CLI::App* verb) { return verb->get_name() != argv[2]; };
  for (CLI::App* command : app_.get_subcommands(is_command)) {
    for (CLI::App* verb : command->get_subcommands(is_misplaced)) verb->disabled();
  }
}

absl::Status Grammar::Run(int argc, const char* const* argv, Output& out) {
  AllowVerbOnlyAfterCommand(argc, argv);
  std::string problem;
  try {
    app_.parse(TakeCommandToCheck(argc, argv), argv);
  } catch (const CLI::CallForHelp&) {
    out.Write(app_.help());
    return absl::OkStatus();
  } catch (const CLI::CallForVersion& version) {
    out.Write(std::string(version.what()) + "\n");
    return absl::OkStatus();
  } catch (const CLI::ParseError& error) {
    problem = error.what();
  }
  // A misspelt flag is also the likely cause of any other complaint.
  std::vector<std::string> strays = app_.remaining(/*recurse=*/true);
  std::erase(strays, "--");
  if (!problem.empty() && !strays.empty()) {
    problem = Formatted("%s was not expected", Quoted(strays.front()));
    if (app_.got_subcommand("check")) problem += ", and the command comes after --";
  }
  const CLI::App* chosen = &app_;
  std::string words = "oncelog";
  while (!chosen->get_subcommands().empty()) {
    chosen = chosen->get_subcommands().front();
    words += " " + chosen->get_name();
  }
  if (problem.empty() && chosen == &app_) problem = "a command is required";
  const bool lacks_directory = arguments_.directory.empty() && chosen->get_option_no_throw("DIR");
  if (problem.empty() && lacks_directory) problem = "DIR is required";
  if (problem.empty()) return commands_[chosen](arguments_, out);
  return Fail(Error::kInvalidArgument, "%s; see `%s --help`", problem, words);
}

}  // namespace

absl::Status RunCommandLine(int argc, const char* const* argv, Output& out) {
  return Grammar().Run(argc, argv, out);
}

}  // namespace oncelog::cli
