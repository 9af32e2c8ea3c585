// What a Log accepts. Past a limit a call fails with kTooLarge and changes nothing. A later release
// may raise a limit, and never lowers one.
#ifndef ONCELOG_LIMITS_H_
#define ONCELOG_LIMITS_H_

#include <cstddef>

namespace oncelog::limits {

// A record's key, value and headers together.
inline constexpr std::size_t kRecordBytes = std::size_t{64} << 20;
// One append, encoded and before compression. A transaction may hold any number of them.
inline constexpr std::size_t kBatchBytes = std::size_t{128} << 20;
inline constexpr std::size_t kHeadersPerRecord = 65'536;

// As in Kafka, a topic's name is made of [a-zA-Z0-9._-] and is neither "." nor "..".
inline constexpr std::size_t kTopicNameBytes = 249;
// The name of a producer, transactional id, group or bookmark: any bytes, and not empty.
inline constexpr std::size_t kNameBytes = 4096;
inline constexpr std::size_t kBookmarkBytes = std::size_t{1} << 20;

inline constexpr std::size_t kPartitionsPerTopic = 100'000;
// Each of these counts what exists at one time in one log.
inline constexpr std::size_t kPartitions = 1'000'000;
inline constexpr std::size_t kProducers = 4'000'000;
inline constexpr std::size_t kTransactionalIds = 1'000'000;
inline constexpr std::size_t kOpenTransactions = 100'000;
inline constexpr std::size_t kGroups = 1'000'000;
inline constexpr std::size_t kBookmarks = 1'000'000;

// Of an Inbox, on any backend. Both together fit a record of Kafka's default size.
inline constexpr std::size_t kIdempotencyKeyBytes = 4096;
inline constexpr std::size_t kAnswerBytes = std::size_t{512} << 10;

// Asynchronous calls that wait for the disk, and apart from them the calls that wait in one Inbox,
// whose keys are their bytes. Past either, the next gives kUnavailable.
inline constexpr std::size_t kQueuedCalls = 262'144;
inline constexpr std::size_t kQueuedBytes = std::size_t{64} << 20;

}  // namespace oncelog::limits

#endif  // ONCELOG_LIMITS_H_
