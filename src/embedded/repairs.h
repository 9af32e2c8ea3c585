// Carrying out the tool's requests. A host and the tool run this same code, so a command does the
// same whether or not the host is running.
#ifndef ONCELOG_EMBEDDED_REPAIRS_H_
#define ONCELOG_EMBEDDED_REPAIRS_H_

#include "admin/protocol.h"
#include "oncelog/export.h"
#include "oncelog/log.h"

namespace oncelog::embedded {

// A change is safe from a power cut when it returns, in both durability modes.
ONCELOG_API admin::Reply CarryOut(Log& log, const admin::Request& request);

}  // namespace oncelog::embedded

#endif  // ONCELOG_EMBEDDED_REPAIRS_H_
