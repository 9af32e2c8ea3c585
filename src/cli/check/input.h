// Reads the files of --input.

#ifndef ONCELOG_CLI_CHECK_INPUT_H_
#define ONCELOG_CLI_CHECK_INPUT_H_

#include <string>

#include "absl/status/status.h"
#include "cli/check/plan/setup.h"
#include "cli/text/line_decoder.h"

namespace oncelog::cli::check {

// Adds the file's records to the topic's input. The topic is added if `setup` lacks it, and with
// `may_widen` it gets the partitions that the input names.
// Errors: kInvalidArgument, with the line; kTooLarge; kIo.
absl::Status AddInput(const std::string& topic, const std::string& file, const LineFormat& format,
                      bool may_widen, Setup& setup);

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_INPUT_H_
