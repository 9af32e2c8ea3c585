// The little error handling that the examples share.
#ifndef ONCELOG_EXAMPLES_ERRORS_H_
#define ONCELOG_EXAMPLES_ERRORS_H_

#include <cstdlib>
#include <iostream>

#include "absl/status/status.h"

// Returns the status from the calling function if it is an error.
#define TRY(...)                                                       \
  do {                                                                 \
    if (absl::Status tried = (__VA_ARGS__); !tried.ok()) return tried; \
  } while (false)

// Ends the program on an error.
inline void OrExit(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status << '\n';
  std::exit(1);
}

#endif  // ONCELOG_EXAMPLES_ERRORS_H_
