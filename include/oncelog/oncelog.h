// All of namespace oncelog. Start with log.h, then producer.h, consumer.h and processor.h.
#ifndef ONCELOG_ONCELOG_H_
#define ONCELOG_ONCELOG_H_

// IWYU pragma: begin_exports
#include "oncelog/backend.h"
#include "oncelog/consumer.h"
#include "oncelog/crash_point.h"
#include "oncelog/error.h"
#include "oncelog/inbox.h"
#include "oncelog/inspect.h"
#include "oncelog/limits.h"
#include "oncelog/log.h"
#include "oncelog/mirror.h"
#include "oncelog/processor.h"
#include "oncelog/producer.h"
#include "oncelog/producer_state_table.h"
#include "oncelog/record.h"
#include "oncelog/records.h"
#include "oncelog/sink.h"
#include "oncelog/stats.h"
#include "oncelog/transaction_manager.h"
#include "oncelog/types.h"
#include "oncelog/version.h"
// IWYU pragma: end_exports

#endif  // ONCELOG_ONCELOG_H_
