#include "statement.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <unordered_map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "money.h"
#include "names.h"
#include "rows.h"

namespace demo {
namespace {

constexpr int kRowsToSample = 50;

// Where from, to and amount stand.
struct Layout {
  char delimiter = ',';
  std::array<std::size_t, 3> columns = {0, 1, 2};
  std::size_t width = 3;
  std::int64_t header_line = 0;  // 0 if no row names the columns.
};

struct Entry {
  std::int64_t line = 0;
  std::string from;
  std::string to;
  std::string amount;
};

template <typename... Args>
absl::Status AtLine(std::int64_t line, const absl::FormatSpec<Args...>& cause,
                    const Args&... args) {
  return absl::InvalidArgumentError(
      absl::StrFormat("line %d: %s", line, absl::StrFormat(cause, args...)));
}

std::optional<Layout> AsHeader(const Row& row, char delimiter) {
  constexpr std::array<std::string_view, 3> kNames = {"from", "to", "amount"};
  Layout layout = {delimiter, {}, row.width, row.line};
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    const auto named = [&](const std::string& cell) {
      const std::string name = absl::AsciiStrToLower(cell);  // "From account" counts too.
      return name.substr(0, name.find_first_of(" _-(")) == kNames[i];
    };
    if (std::ranges::count_if(row.cells, named) != 1) return std::nullopt;
    layout.columns[i] = std::ranges::find_if(row.cells, named) - row.cells.begin();
  }
  return layout;
}

// By the header, or else by the delimiter that gives the most rows of three cells.
Layout FindLayout(std::string_view text) {
  Layout best;
  int best_score = 0;
  for (const char delimiter : {';', '\t', '|', ','}) {
    CsvReader reader(text, delimiter);
    int score = 0;
    Row row;
    for (int i = 0; i < kRowsToSample && reader.Next(row); ++i) {
      if (const auto layout = AsHeader(row, delimiter)) return *layout;
      score += row.cells.size() == 3 ? kRowsToSample + 1 : 0;
      score += row.cells.size() > 1 ? 1 : 0;
    }
    if (score > best_score) best.delimiter = delimiter;
    best_score = std::max(best_score, score);
  }
  return best;
}

bool HasDigit(std::string_view text) { return std::ranges::any_of(text, absl::ascii_isdigit); }

bool IsAmount(std::string_view text) {
  Amount amount;
  return ParseAmount(text, '.', amount) != Flaw::kNotANumber ||
         ParseAmount(text, ',', amount) != Flaw::kNotANumber;
}

// Whether a row above the first transfer is a title, or a header in other words.
bool IsPreamble(const Row& row, const Layout& layout, std::string_view text) {
  if (row.cells.size() == 3 && IsAmount(row.cells[2])) return false;
  if (layout.header_line != 0) return row.line < layout.header_line;
  if (row.cells.size() != 3) return row.cells.size() == 1;
  // A header's words do not come back as accounts.
  const auto recurs = [&](const std::string& cell) {
    const std::string whole = cell + layout.delimiter;
    return text.find(whole) != text.rfind(whole);
  };
  return !HasDigit(row.cells[2]) && !recurs(row.cells[0]) && !recurs(row.cells[1]);
}

absl::StatusOr<Entry> ToEntry(Row& row, const Layout& layout) {
  if (row.broken_quote) return AtLine(row.line, "a quote is not closed, or text follows it");
  // An unquoted 1,234.50 spills into the next column, even where the row ends in an empty cell.
  const bool spilt = row.width > layout.width && row.cells.size() > layout.columns[2] + 1;
  if (spilt || row.cells.size() > layout.width) {
    return AtLine(row.line,
                  "it has %d cells, not %d; quote any cell with a '%s' in it, and if "
                  "there are other columns, add a header that names from, to and amount",
                  row.width, layout.width, Shown({&layout.delimiter, 1}));
  }
  row.cells.resize(layout.width);
  const auto cell = [&](int i) { return std::move(row.cells[layout.columns[i]]); };
  Entry entry = {row.line, cell(0), cell(1), cell(2)};
  if (entry.from.empty() || entry.to.empty() || entry.amount.empty()) {
    return AtLine(row.line,
                  "a cell is empty or missing (from '%s', to '%s', amount '%s'); fill it in, or "
                  "remove the line if it is a total or a note",
                  Shown(entry.from), Shown(entry.to), Shown(entry.amount));
  }
  return entry;
}

absl::StatusOr<std::vector<Entry>> ReadEntries(std::string_view text,
                                               std::vector<std::string>& notes) {
  const Layout layout = FindLayout(text);
  CsvReader reader(text, layout.delimiter);
  std::vector<Entry> entries;
  for (Row row; reader.Next(row);) {
    // Files that were joined repeat their header.
    const std::optional<Layout> header = AsHeader(row, layout.delimiter);
    if (header && header->columns == layout.columns && !row.broken_quote) continue;
    if (entries.empty() && !row.broken_quote && IsPreamble(row, layout, text)) {
      notes.push_back(absl::StrFormat("line %d was skipped as a title or header", row.line));
      continue;
    }
    absl::StatusOr<Entry> entry = ToEntry(row, layout);
    if (!entry.ok()) return entry.status();
    entries.push_back(*std::move(entry));
  }
  if (!entries.empty()) return entries;
  return AtLine(1, "there are no transfers; each needs a line such as alice,bob,12.50");
}

// The first amount that can be read in only one way settles it for the file.
absl::StatusOr<char> FindDecimalMark(const std::vector<Entry>& entries) {
  const Entry* ambiguous = nullptr;
  for (const Entry& entry : entries) {
    Amount amount;
    const bool point = ParseAmount(entry.amount, '.', amount) != Flaw::kNotANumber;
    const bool comma = ParseAmount(entry.amount, ',', amount) != Flaw::kNotANumber;
    if (point != comma) return point ? '.' : ',';
    const bool marked = entry.amount.find_first_of(".,") != std::string::npos;
    if (point && marked && ambiguous == nullptr) ambiguous = &entry;
  }
  if (ambiguous == nullptr) return '.';
  return AtLine(ambiguous->line,
                "'%s' is ambiguous: its mark may set off thousands or decimals; "
                "leave the mark out, or add a 0 at the end",
                Shown(ambiguous->amount));
}

const char* HintFor(const std::string& bad_amount) {
  if (IsAmount(bad_amount)) return "; other lines use that decimal mark";
  const std::size_t exponent = bad_amount.find_first_of("eE");
  if (exponent == std::string::npos || !IsAmount(bad_amount.substr(0, exponent))) return "";
  return "; a spreadsheet rounds what it writes with an exponent, so format the column as numbers";
}

absl::StatusOr<std::vector<Amount>> ReadAmounts(const std::vector<Entry>& entries) {
  const absl::StatusOr<char> mark = FindDecimalMark(entries);
  if (!mark.ok()) return mark.status();
  std::vector<Amount> amounts;
  std::string_view currency;
  for (const Entry& entry : entries) {
    Amount& amount = amounts.emplace_back();
    const Flaw flaw = ParseAmount(entry.amount, *mark, amount);
    if (flaw == Flaw::kTooLarge) {
      return AtLine(entry.line, "'%s' is too large: the limit is 18 digits", Shown(entry.amount));
    }
    if (flaw == Flaw::kNotANumber) {
      return AtLine(entry.line, "'%s' is not an amount such as 1234%c50%s", Shown(entry.amount),
                    *mark, HintFor(entry.amount));
    }
    if (currency.empty()) currency = amount.currency;
    if (!amount.currency.empty() && amount.currency != currency) {
      return AtLine(entry.line, "it is in %s, but earlier lines are in %s", amount.currency,
                    currency);
    }
  }
  return amounts;
}

// An account is its exact name, but "Bob" beside "bob" is more often a slip than a second account.
void NoteLookalikes(const std::vector<Entry>& entries, std::vector<std::string>& notes) {
  constexpr int kMostNotes = 10;
  int noted = 0;
  std::unordered_map<std::u32string, std::string_view> first_spellings;
  for (const Entry& entry : entries) {
    for (const std::string* name : {&entry.from, &entry.to}) {
      std::string_view& first = first_spellings.try_emplace(Likeness(*name), *name).first->second;
      if (first.empty() || first == *name) continue;
      notes.push_back(absl::StrFormat(
          "line %d: '%s' is spelled almost as '%s' is, but counts as another account", entry.line,
          Shown(*name), Shown(std::exchange(first, {}))));
      if (++noted == kMostNotes) return;
    }
  }
}

}  // namespace

absl::StatusOr<Statement> ParseStatement(std::string_view text) {
  if (text.starts_with("PK\x03\x04"))
    return AtLine(1, "this is a workbook or archive; save it as CSV");
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      text.substr(0, 4).find('\0') != std::string_view::npos) {
    return AtLine(1, "the text is UTF-16 or UTF-32; save it as CSV in UTF-8");
  }
  Statement statement;
  absl::StatusOr<std::vector<Entry>> entries = ReadEntries(text, statement.notes);
  const auto amounts = entries.ok() ? ReadAmounts(*entries) : entries.status();
  if (!amounts.ok()) return amounts.status();
  NoteLookalikes(*entries, statement.notes);
  for (const Amount& amount : *amounts) {
    statement.decimals = std::max(statement.decimals, amount.decimals);
  }
  // No balance, in any order of booking, can be larger than all the amounts together.
  std::int64_t turnover = 0;
  for (std::size_t i = 0; i < entries->size(); ++i) {
    Entry& entry = (*entries)[i];
    const std::optional<std::int64_t> units = Rescale((*amounts)[i], statement.decimals);
    if (!units || __builtin_add_overflow(turnover, std::abs(*units), &turnover)) {
      return AtLine(entry.line,
                    "with '%s' the total is too large: the limit is 18 digits, and %d "
                    "of them are decimals",
                    Shown(entry.amount), statement.decimals);
    }
    statement.transfers.push_back({std::move(entry.from), std::move(entry.to), *units});
  }
  return statement;
}

}  // namespace demo
