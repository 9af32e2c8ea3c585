// Printing an enum by name.
#ifndef ONCELOG_BASE_PRINT_H_
#define ONCELOG_BASE_PRINT_H_

#include <cstddef>
#include <initializer_list>
#include <ostream>

namespace oncelog {

template <typename Enum>
std::ostream& PrintEnum(std::ostream& out, Enum value, std::initializer_list<const char*> names) {
  const auto index = static_cast<std::size_t>(value);
  return index < names.size() ? out << names.begin()[index] : out << static_cast<int>(value);
}

}  // namespace oncelog

#endif  // ONCELOG_BASE_PRINT_H_
