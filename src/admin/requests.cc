#include "admin/requests.h"

#include <sstream>
#include <utility>

#include "base/formatted.h"
#include "base/status.h"

namespace oncelog::admin {
namespace {

void Tell(std::ostream& out, const ReadCounters& /*request*/) { out << "read the counters"; }

void Tell(std::ostream& out, const CreateTopic& request) {
  out << "create topic " << Quoted(request.topic) << ' ' << request.options;
}

void Tell(std::ostream& out, const AlterTopic& request) {
  const TopicChanges& changes = request.changes;
  out << "alter topic " << Quoted(request.topic);
  if (changes.partitions) out << ", partitions " << *changes.partitions;
  if (const auto& time = changes.retention) {
    out << ", retention " << (*time ? Formatted("%d ms", (*time)->count()) : "none");
  }
  if (const auto& bytes = changes.retention_bytes) {
    out << ", retention_bytes " << (*bytes ? std::to_string(**bytes) : "none");
  }
  if (changes.compression) out << ", compression " << *changes.compression;
  if (const auto& time = changes.tombstone_retention) {
    out << ", tombstone_retention " << time->count() << " ms";
  }
}

void Tell(std::ostream& out, const DeleteTopic& request) {
  out << "delete topic " << Quoted(request.topic);
}

void Tell(std::ostream& out, const ResetGroup& request) {
  out << "reset group " << Quoted(request.group);
  if (!request.topic.empty()) out << " in topic " << Quoted(request.topic);
  if (request.partition) out << " partition " << *request.partition;
  const Offset offset = request.to.offset.value_or(Place::kStart);
  if (request.to.time) {
    out << " to the time " << request.to.time->time_since_epoch().count();
  } else if (offset == Place::kStart || offset == Place::kEnd) {
    out << (offset == Place::kStart ? " to the start" : " to the end");
  } else {
    out << " to offset " << offset;
  }
}

void Tell(std::ostream& out, const DeleteGroup& request) {
  out << "delete group " << Quoted(request.group);
}

void Tell(std::ostream& out, const EndTransaction& request) {
  out << (request.way == Ending::kCommit ? "commit" : "abort") << " transaction " << request.id;
  if (request.way == Ending::kAbortIfOpen) out << " unless it is prepared";
}

void Tell(std::ostream& out, const Clean& /*request*/) { out << "clean the log"; }

}  // namespace

std::string InWords(const Request& request) {
  std::ostringstream out;
  out.imbue(std::locale::classic());  // The host's might put commas in an id.
  std::visit([&](const auto& one) { Tell(out, one); }, request);
  return std::move(out).str();
}

}  // namespace oncelog::admin
