// Rows and cells of CSV, as spreadsheets write it.
#ifndef ONCELOG_EXAMPLES_DEMO_CSV_ROWS_H_
#define ONCELOG_EXAMPLES_DEMO_CSV_ROWS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace demo {

struct Row {
  std::int64_t line = 0;           // Where it starts.
  std::vector<std::string> cells;  // Trimmed, and without the empty ones at its end.
  std::size_t width = 0;           // With those.
  bool broken_quote = false;       // A quote is never closed, or text follows it.
};

// Lines may end in LF, CRLF or CR.
class CsvReader {
 public:
  // `text` must outlive the reader.
  CsvReader(std::string_view text, char delimiter) : text_(text), delimiter_(delimiter) {}

  // Skips rows with nothing in them. False at the end.
  bool Next(Row& row);

 private:
  std::string TakeCell(Row& row);
  std::string_view TakeBare();

  std::string_view text_;
  char delimiter_;
  std::int64_t line_ = 1;
};

// Without blanks, no-break spaces and byte order marks at either end.
std::string_view Trimmed(std::string_view text);

}  // namespace demo

#endif  // ONCELOG_EXAMPLES_DEMO_CSV_ROWS_H_
