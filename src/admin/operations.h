// Carrying out the tool's requests. A host and the tool run this same code, so a command does the
// same whether or not the host is running.
#ifndef ONCELOG_ADMIN_OPERATIONS_H_
#define ONCELOG_ADMIN_OPERATIONS_H_

#include <string>

#include "admin/protocol.h"
#include "oncelog/export.h"
#include "oncelog/log.h"

namespace oncelog::admin {

// A change is safe from a power cut when it returns, in both durability modes.
ONCELOG_API Reply CarryOut(Log& log, const Request& request);

// For the logger, as in "abort transaction 12".
ONCELOG_API std::string InWords(const Request& request);

}  // namespace oncelog::admin

#endif  // ONCELOG_ADMIN_OPERATIONS_H_
