// The keeper: a copy of this tool that stands between a check and each program that it runs.
//
// A check cannot clean up after SIGKILL, and cannot tell whose a process is once that has left its
// process group. A keeper can do both. It adopts every orphan of its program, and kills them all
// when the program ends or the check's socket closes, whatever the cause. Then it exits as the
// program did, with 128 added to a signal's number.

#ifndef ONCELOG_CLI_CHECK_PROCESSES_KEEPER_H_
#define ONCELOG_CLI_CHECK_PROCESSES_KEEPER_H_

#include <string_view>

namespace oncelog::cli::check {

// As argv[0], it makes main() call Keep().
inline constexpr std::string_view kKeeperName = "oncelog-keeper";

// The socket to the check. Each byte from there is a signal for all the processes, and is sent back
// once they have been given it.
inline constexpr int kKeeperSocket = 3;

// As a shell gives it, from what wait() has reported.
int ExitCodeOf(int end);

// `command` ends with a null. Returns the exit code.
int Keep(char* const* command);

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_PROCESSES_KEEPER_H_
