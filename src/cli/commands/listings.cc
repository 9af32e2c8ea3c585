// `oncelog producers` and `oncelog bookmarks`.
#include <cstdint>
#include <string>
#include <vector>

#include "base/formatted.h"
#include "base/status.h"
#include "cli/commands/commands.h"
#include "cli/commands/opening.h"
#include "cli/io/table.h"
#include "cli/text/escape.h"

namespace oncelog::cli {
namespace {

Cell SequencesCell(const ProducerInfo& info) {
  std::vector<Row> rows;
  std::vector<std::string> words;
  for (const auto& [to, next] : info.next_sequences) {
    rows.push_back(
        {Text("topic", to.topic), Number("partition", to.partition), Number("sequence", next)});
    words.push_back(Formatted("%s/%d:%d", to.topic, to.partition, next));
  }
  return Nested("next_sequences", rows, FirstFew(words));
}

// A table shows only the start of a long value, unless its bookmark is the only one.
Cell ValueCell(const std::string& value, bool is_alone) {
  constexpr std::size_t kShown = 60;
  Cell cell = Text("value", value);
  if (!is_alone && value.size() > kShown) cell.text = Printable(value.substr(0, kShown)) + "...";
  return cell;
}

}  // namespace

absl::Status ListProducers(const Arguments& arguments, Output& out) {
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kRead));
  ASSIGN_OR_RETURN(const std::vector<ProducerInfo> producers, log->ListProducers());
  std::vector<Row> rows;
  for (const ProducerInfo& info : producers) {
    rows.push_back({Id("producer", std::optional(info.identity.id)),
                    Id("epoch", std::optional(info.identity.epoch)),
                    TextUnlessEmpty("name", info.name),
                    TextUnlessEmpty("transactional_id", info.transactional_id),
                    Id("transaction", info.transaction), Time("last_used", info.last_used),
                    SequencesCell(info)});
  }
  PrintRows(out, rows, arguments.json, "the log remembers no producer");
  return absl::OkStatus();
}

absl::Status ListBookmarks(const Arguments& arguments, Output& out) {
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.directory, Access::kRead));
  ASSIGN_OR_RETURN(const auto bookmarks, log->ListBookmarks(arguments.name));
  std::vector<Row> rows;
  for (const auto& [name, value] : bookmarks) {
    rows.push_back({Text("name", name), Bytes("bytes", std::ssize(value)),
                    ValueCell(value, bookmarks.size() == 1)});
  }
  PrintRows(out, rows, arguments.json,
            arguments.name.empty() ? "the log has no bookmarks"
                                   : "no bookmark's name starts with " + Quoted(arguments.name));
  return absl::OkStatus();
}

}  // namespace oncelog::cli
