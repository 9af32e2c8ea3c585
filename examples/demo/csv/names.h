// A user's text: printing it, and telling when two names are probably meant as one.
#ifndef ONCELOG_EXAMPLES_DEMO_CSV_NAMES_H_
#define ONCELOG_EXAMPLES_DEMO_CSV_NAMES_H_

#include <string>
#include <string_view>

namespace demo {

// Shortened if long, with control characters and broken UTF-8 escaped.
std::string Shown(std::string_view bytes);

// Equal for names that differ only in the case or width of their letters, in blanks and periods, or
// in how an accented letter is spelled.
std::u32string Likeness(std::string_view name);

}  // namespace demo

#endif  // ONCELOG_EXAMPLES_DEMO_CSV_NAMES_H_
