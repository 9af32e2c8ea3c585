#include "rows.h"

#include <algorithm>

namespace demo {

bool CsvReader::Next(Row& row) {
  row.cells.clear();
  row.broken_quote = false;
  while (!text_.empty() && row.cells.empty() && !row.broken_quote) {
    row.line = line_;
    for (bool more = true; more;) {
      row.cells.push_back(TakeCell(row));
      more = text_.starts_with(delimiter_);
      text_.remove_prefix(text_.starts_with("\r\n") ? 2 : std::min<std::size_t>(text_.size(), 1));
    }
    ++line_;
    row.width = row.cells.size();
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
  }
  return !row.cells.empty() || row.broken_quote;
}

std::string_view CsvReader::TakeBare() {
  const auto ends_cell = [this](char c) { return c == delimiter_ || c == '\n' || c == '\r'; };
  const std::string_view cell(text_.begin(), std::ranges::find_if(text_, ends_cell));
  text_.remove_prefix(cell.size());
  return Trimmed(cell);
}

std::string CsvReader::TakeCell(Row& row) {
  const std::string_view all = text_;
  const std::string_view bare = TakeBare();
  if (!bare.starts_with('"')) return std::string(bare);

  text_ = all.substr(bare.data() - all.data());
  std::string cell;
  for (bool first = true; text_.starts_with('"'); first = false) {
    const std::size_t close = text_.find('"', 1);
    if (close == std::string_view::npos) {
      row.broken_quote = true;
      text_ = {};
      break;
    }
    // Two quotes in a row stand for one.
    cell += first ? text_.substr(1, close - 1) : text_.substr(0, close);
    text_.remove_prefix(close + 1);
  }
  line_ += std::ranges::count(cell, '\n');
  if (!TakeBare().empty()) row.broken_quote = true;
  return std::string(Trimmed(cell));
}

std::string_view Trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : {" ", "\t", "\u00a0", "\u202f", "\ufeff"}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

}  // namespace demo
