#include <cstdint>
#include <limits>

#include "gtest/gtest.h"
#include "oncelog/types.h"

namespace oncelog {
namespace {

TEST(PartitionFor, AgreesWithTheHashesOfKafkasJavaClient) {
  const std::pair<const char*, std::int32_t> hashes[] = {
      {"21", -973932308},
      {"foobar", -790332482},
      {"abc", 479470107},
      {"a-little-bit-long-string", -985981536},
      {"a-little-bit-longer-string", -1486304829},
      {"lkjh234lh9fiuh90y23oiuhsafujhadof229phr9h19h89h8", -58897971},
      {"", 275646681}};
  for (const auto& [key, hash] : hashes) {
    for (const int partitions : {1, 7, std::numeric_limits<int>::max()}) {
      EXPECT_EQ(PartitionFor(key, partitions), (hash & 0x7fffffff) % partitions) << key;
    }
  }
}

TEST(PartitionFor, GivesZeroWithoutPartitions) { EXPECT_EQ(PartitionFor("abc", 0), 0); }

}  // namespace
}  // namespace oncelog
